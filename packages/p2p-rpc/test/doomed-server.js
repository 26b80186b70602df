// A peer in a process of its own, for tests to kill. Its handlers say when they start, and never finish.
import { bytes, createPeer, defineService } from "@pollen-ml/p2p-rpc";

const message = { request: bytes, response: bytes };
const never = () => {
  process.send("started");
  return new Promise(() => {});
};
const peer = await createPeer();
if (process.argv[2] === "hivemind") await peer.libp2p.unhandle("/pollen/rpc/1.0.0");
await peer.serve(
  defineService("Echo", { rpc_echo: message, rpc_source: { ...message, responseStream: true } }),
  {
    rpc_echo: never,
    async *rpc_source(request) {
      yield request;
      await never();
    },
  },
);
process.on("disconnect", () => process.exit());
process.send(peer.addresses[0]);
