// Plain JavaScript, like first-call.js, so that the start-up case times no compiler.
import { createPeer, defineService } from "@pollen-ml/p2p-rpc";
import { ExpertInfo } from "@pollen-ml/tensor-serialization/hivemind";

const message = { request: ExpertInfo, response: ExpertInfo };

export const Bench = defineService("Bench", {
  rpc_echo: message,
  rpc_chat: { ...message, requestStream: true, responseStream: true },
  rpc_sink: { ...message, requestStream: true },
});

export const SMALL = { serializedInfo: new Uint8Array(64) };

export async function connect(address) {
  const stub = Bench.getStub(await createPeer({ initialPeers: [address] }), address);
  const reply = await stub.rpc_echo(SMALL);
  if (reply.serializedInfo.length !== 64) throw new Error("wrong reply");
  return stub;
}
