import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DustBroker, Ledger } from "@pollen-ml/dust-broker";
import { RemoteBlock, RemoteSequential, SwarmClient } from "@pollen-ml/dust-client";
import { BaseModel, type InferRequest, type Model } from "@pollen-ml/model-runtime";
import { createDht, createPeer, type Peer } from "@pollen-ml/p2p-rpc";
import { type DType, fromValues, type Tensor, toRaw } from "@pollen-ml/tensor-serialization";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { type RunningPollen, startPollen } from "../../../support/pollen.js";
import { writeCounter, writeEcho } from "../../swarm/echo-models.js";
import { ask, node, onStop, scratchFolder, stopAll } from "../../swarm/support.js";
import { type Prepare, type Sweep, sweepTable } from "../sweep.js";

type Time = (sweep: Sweep) => Promise<void>;
type Echo = (x: Tensor) => Promise<Tensor>;

const ECHOES = { FP16: [100, 200_000], INT64: [100, 50_000], BYTES: [10, 2000] } as const;

const echoOf =
  (model: Model): Echo =>
  async (x) =>
    (await model.infer({ inputs: { x } })).outputs.y;

function echoing(dtype: DType, echo: Echo): Prepare {
  return (size) => {
    const values = Array.from({ length: size }, (_, index) =>
      dtype === "BYTES" ? `語 ${index}` : index % 999,
    );
    const x = fromValues(dtype, [1, size], values);
    const raw = Buffer.from(toRaw(x));
    return async () => assert(raw.equals(toRaw(await echo(x))));
  };
}

function client(url: string, model: string): ModelClient {
  const opened = new ModelClient(url, model);
  onStop(() => opened.close());
  return opened;
}

async function member(invite: string) {
  const peer: Peer = await createPeer({ swarm: { invite } });
  const dht = await createDht(peer);
  const swarm = await SwarmClient.start(peer, dht);
  onStop(() => swarm.stop().then(() => peer.stop()));
  return { peer, dht, swarm };
}

async function relayed(time: Time, holder: RunningPollen, relay: RunningPollen): Promise<void> {
  const { pid } = relay.service.process;
  for (const [via, door] of [
    ["HTTP", "http"],
    ["gRPC", "grpc"],
  ] as const) {
    for (const [dtype, sizes] of Object.entries(ECHOES)) {
      const at = (running: RunningPollen) => {
        const model = client(`${door}://${running[door]}`, dtype);
        return echoing(dtype as DType, async (x) => (await model.infer({ x })).outputs.y);
      };
      const beside = { name: "at the holder", prepare: at(holder) };
      await time({
        feature: `${dtype} through a second node`,
        via,
        unit: "elements",
        sizes,
        prepare: at(relay),
        beside,
        pid,
      });
    }
  }
  const counting = ({ grpc }: RunningPollen): Prepare => {
    const model = client(`grpc://${grpc}`, "counter");
    return (size) => async () => {
      let count = 0;
      for await (const { y } of model.streamSample({ x: [size] })) assert.equal(y.data[0], count++);
      assert.equal(count, size);
    };
  };
  await time({
    feature: "Streamed replies through a second node",
    via: "gRPC",
    unit: "replies",
    sizes: [10, 300],
    prepare: counting(relay),
    beside: { name: "at the holder", prepare: counting(holder) },
    pid,
  });
}

async function fromPeers(time: Time, holder: RunningPollen, invite: string): Promise<void> {
  const { peer, swarm } = await member(invite);
  const common = {
    via: "p2p",
    unit: "elements",
    sizes: ECHOES.FP16,
    pid: holder.service.process.pid,
  } as const;
  const native = await swarm.model("FP16");
  const http = client(`http://${holder.http}`, "FP16");
  const overHttp = {
    name: "HTTP",
    prepare: echoing("FP16", async (x) => (await http.infer({ x })).outputs.y),
  };
  await time({
    ...common,
    feature: "FP16 from a `SwarmClient`",
    prepare: echoing("FP16", echoOf(native)),
    beside: overHttp,
  });
  const block = await RemoteBlock.connect(peer, { remote: peer.swarm?.founderId as string, uid: "FP16.1" });
  const feature = "FP16 through hivemind's `ConnectionHandler`";
  await time({ ...common, feature, prepare: echoing("FP16", echoOf(block)), beside: overHttp });
  await time({
    ...common,
    feature: "Chain on 1,000 elements",
    unit: "blocks",
    sizes: [2, 12],
    prepare: (size) => echoing("FP16", echoOf(new RemoteSequential(Array(size).fill(native))))(1000),
    beside: {
      name: "as many calls",
      async prepare(size) {
        const call = await echoing("FP16", echoOf(native))(1000);
        return async () => {
          for (let count = 0; count < size; count++) await call();
        };
      },
    },
  });
}

class Identity extends BaseModel {
  constructor(name: string) {
    const tensors = [{ name: "x", dtype: "FP32" as const, shape: [-1] }];
    super({ name, version: "1", platform: "bench", inputs: tensors, outputs: tensors, maxBatchSize: 1 });
  }

  protected execute = async ({ inputs }: InferRequest) => ({ outputs: inputs });
}

async function offering(time: Time, relay: RunningPollen, invite: string): Promise<void> {
  const { peer, dht } = await member(invite);
  const broker = await DustBroker.start(peer, dht);
  onStop(() => broker.stop());
  let made = 0;
  await time({
    feature: "Models offered one by one, until another node lists them",
    via: "p2p",
    unit: "models",
    sizes: [2, 20],
    prepare: (size) => async () => {
      const models = Array.from({ length: size }, () => new Identity(`model-${++made}`));
      for (let count = 1; count <= size; count++) {
        await broker.serve(models.slice(0, count));
        await broker.announced();
      }
      while (!(await fetch(`http://${relay.http}/v2/models/model-${made}/ready`)).ok) await sleep(1);
    },
    pid: relay.service.process.pid,
  });
}

function ledgerOf(accounts: number, folder = scratchFolder()): Ledger {
  const ledger = new Ledger(join(folder, "ledger.sqlite"));
  for (let index = 0; index < accounts; index++)
    ledger.earn(`12D3KooW${String(index).padStart(44, "A")}`, 1e6);
  return ledger;
}

async function dust(time: Time): Promise<void> {
  const common = { unit: "accounts", sizes: [10, 1000] } as const;
  await time({
    ...common,
    feature: "100 bids, each held and charged",
    via: "library",
    prepare(size) {
      const ledger = ledgerOf(size);
      onStop(() => ledger.close());
      const ids = ledger.accounts().map(({ peerId }) => peerId);
      return async () => {
        for (let bid = 0; bid < 100; bid++) {
          const hold = ledger.hold(ids[(bid * 97) % size], 1);
          await hold.charge();
          assert.equal(hold.amount, 1);
        }
      };
    },
  });

  const nodes = new Map<number, RunningPollen>();
  for (const size of [...common.sizes, 10 * common.sizes[1]]) {
    const dataDir = scratchFolder();
    ledgerOf(size, dataDir).close();
    const running = await startPollen(["--dust-budget", "1"], { dataDir });
    onStop(running.stop);
    nodes.set(size, running);
  }
  const at = (size: number) => nodes.get(size) as RunningPollen;
  const { pid } = at(10 * common.sizes[1]).service.process;
  const beside = { name: "`pollen --help`", prepare: (size: number) => () => ask(at(size), "--help") };
  const commands = [
    ["status", /AAA9 /],
    ["peer list", /no peers/],
    ["dust balance", /AAA9 /],
    ["dust grant AAAAAA9 1", /dust here/],
    ["invite", /^pollen1_/],
  ] as const;
  for (const [command, expected] of commands) {
    const prepare = (size: number) => async () =>
      assert.match(await ask(at(size), ...command.split(" ")), expected);
    await time({
      ...common,
      feature: `\`pollen ${command.replace(/ A.*/, "")}\``,
      via: "CLI",
      prepare,
      beside,
      pid,
    });
  }
  const scrape = async (size: number) => (await fetch(`http://${at(size).metrics}/metrics`)).text();
  const prepare = (size: number) => async () => assert.match(await scrape(size), /pollen_dust_spent_total\{/);
  await time({ ...common, feature: "`/metrics`", via: "HTTP", prepare, pid });
}

async function inference(time: Time): Promise<void> {
  const repository = scratchFolder();
  for (const dtype of Object.keys(ECHOES)) await writeEcho(repository, dtype, dtype as DType);
  writeCounter(repository);
  const holder = await node(repository);
  const invite = await ask(holder, "invite");
  const relay = await node("--join", invite);
  await relayed(time, holder, relay);
  await fromPeers(time, holder, invite);
  await offering(time, relay, invite);
}

export async function run(): Promise<void> {
  const time = sweepTable("The swarm");
  for (const part of [inference, dust]) await part(time).finally(stopAll);
}
