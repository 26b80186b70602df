// A broker with a ledger in the given file, for the test that kills it.
import { setTimeout as sleep } from "node:timers/promises";
import { invalidArgument } from "@pollen-ml/core";
import { DustBroker, Ledger } from "@pollen-ml/dust-broker";
import { BaseModel } from "@pollen-ml/model-runtime";
import { createDht, createPeer } from "@pollen-ml/p2p-rpc";

const [path, info] = process.argv.slice(2);
const model = new BaseModel(JSON.parse(info));
model.execute = async ({ inputs }) => {
  await sleep(3 * Math.random());
  if (Math.random() < 0.1) throw invalidArgument("not this one");
  return { outputs: { y: inputs.x } };
};
const peer = await createPeer();
const broker = await DustBroker.start(peer, await createDht(peer), { ledger: new Ledger(path) });
await broker.serve([model]);
process.on("disconnect", () => process.exit());
process.send({ remote: peer.addresses[0], id: [...broker.models.keys()][0] });
