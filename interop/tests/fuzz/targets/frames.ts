// Raw bytes from one real peer to another on loopback. After each input, an honest call must still work.
import assert from "node:assert/strict";
import { invalidArgument } from "@pollen-ml/core";
import { bytes, createDht, createPeer, DhtProtocol, defineService, dhtId, msgpack } from "@pollen-ml/p2p-rpc";
import { Envelope } from "../../../../packages/p2p-rpc/src/framing/hivemind/messages.js";
import { Frame, NATIVE_PROTOCOL, uint32 } from "../../../../packages/p2p-rpc/src/framing/native/frames.js";
import { ofBytes, type Targets } from "../target.js";

const message = { request: bytes, response: bytes };
const Echo = defineService("Echo", {
  rpc_echo: message,
  rpc_chat: { ...message, requestStream: true, responseStream: true },
});
const WORD = Buffer.from("word");

let received = 0;
const server = await createPeer();
await server.serve(Echo, {
  rpc_echo(request) {
    received++;
    return request;
  },
  async *rpc_chat(requests) {
    for await (const request of requests) {
      received++;
      yield request;
    }
  },
});
await createDht(server);
const client = await createPeer({ initialPeers: server.addresses });
const honest = Echo.getStub(client, server.id);
const dht = defineService("DHTProtocol", { rpc_store: message, rpc_find: message }).getStub(
  client,
  server.id,
);

const sendOn = (protocol: string) => async (input: Buffer) => {
  const before = received;
  const stream = await client.libp2p.dialProtocol(server.libp2p.peerId, protocol);
  stream.send(input);
  for (const _ of [1, 2]) assert(WORD.equals(await honest.rpc_echo(WORD)));
  stream.abort(new Error("done"));
  if (received <= before + 2) throw invalidArgument("no handler got a message");
};

const frame = (type: number, id: number, payload: Uint8Array = Buffer.of()) =>
  Buffer.concat([Buffer.of(type), uint32(id), uint32(payload.length), payload]);
const nativeFrames = Buffer.concat([
  frame(Frame.OPEN, 1, Buffer.from("\0\0\0\0Echo.rpc_chat")),
  frame(Frame.BEGIN, 1, uint32(8)),
  frame(Frame.FRAGMENT, 1, WORD),
  frame(Frame.OPEN, 2, Buffer.from("\0\0\0\0Echo.rpc_echo")),
  frame(Frame.FRAGMENT, 1, WORD),
  frame(Frame.MESSAGE, 2, WORD),
  frame(Frame.CREDIT, 1, uint32(8)),
  frame(Frame.END, 2),
  frame(Frame.OPEN, 3, Buffer.from("\0\0\0\0Echo.rpc_echo")),
  frame(Frame.ABORT, 3, Buffer.from("CANCELLED: gone")),
]);
const envelope = Envelope.encode({
  callId: Buffer.alloc(16),
  callUnary: { peer: WORD, proto: "Echo.rpc_echo", data: WORD },
});
const streamFrame = (marker: number, payload: Uint8Array) =>
  Buffer.of(marker, ...Array(7).fill(0), payload.length, ...payload);

const { rpc_store, rpc_find } = DhtProtocol.methods;
const keys = [dhtId("one"), dhtId("two")];
const store = rpc_store.request.encode({
  keys,
  subkeys: [Buffer.of(0xc0), msgpack.encode("subkey")],
  values: [msgpack.encode("value"), msgpack.encode({ load: 1 })],
  expirationTime: [4e9, 4e9],
  inCache: [false, false],
});

export const targets: Targets = {
  "native frames": ofBytes([nativeFrames], sendOn(NATIVE_PROTOCOL)),
  "hivemind unary": ofBytes([Buffer.of(envelope.length, ...envelope)], sendOn("Echo.rpc_echo")),
  "hivemind stream": ofBytes(
    [Buffer.concat([streamFrame(0, WORD), streamFrame(1, Buffer.of())])],
    sendOn("Echo.rpc_chat"),
  ),
  "DHT store": ofBytes([store], (request) => dht.rpc_store(request)),
  "DHT find": ofBytes([rpc_find.request.encode({ keys })], (request) => dht.rpc_find(request)),
};
