import { createPeer } from "@pollen-ml/p2p-rpc";
import { Tensor } from "@pollen-ml/tensor-serialization";
import {
  BatchTensorDescriptor,
  Compression,
  deserializeTensor,
  msgpack,
  serializeTensor,
  splitForStreaming,
  TensorAssembler,
  Tuple,
} from "@pollen-ml/tensor-serialization/hivemind";
import { expect, onTestFinished, test } from "vitest";
import { ConnectionHandler, DustyRemoteBlock, RemoteBlock } from "../src/index.js";

const NO_METADATA = new Uint8Array(0);
const ramp = (rows) =>
  new Tensor(
    "FP32",
    [rows, 2],
    new Float32Array(2 * rows).map((_, index) => index % 1024),
  );
const same = (a, b) =>
  `${a.shape}` === `${b.shape}` && a.data.every((value, index) => value === b.data[index]);

/** An expert that answers with its last tensor, and keeps what it receives. */
async function echoExpert(compression = Compression.NONE) {
  const received = [];
  const descriptor = new BatchTensorDescriptor({ dtype: "FP32", shape: [2], compression });
  const schema = { forward_schema: new Tuple([new Tuple([descriptor]), {}]), outputs_schema: descriptor };
  const note = (request, { method }) => received.push({ method: method.name, ...request });
  const unary = (request, context) => {
    note(request, context);
    return { tensors: request.tensors.slice(-1), metadata: NO_METADATA };
  };
  async function* streaming(parts, context) {
    const assembler = new TensorAssembler();
    for await (const part of parts) {
      note(part, context);
      assembler.add(part.tensors);
    }
    for (const part of splitForStreaming(assembler.finish().at(-1)))
      yield { tensors: [part], metadata: NO_METADATA };
  }
  const [server, client] = await Promise.all([createPeer(), createPeer()]);
  onTestFinished(() => Promise.all([server.stop(), client.stop()]));
  await server.serve(ConnectionHandler, {
    rpc_info(request, context) {
      note(request, context);
      return { serializedInfo: msgpack.encode(schema) };
    },
    rpc_forward: unary,
    rpc_backward: unary,
    rpc_forward_stream: streaming,
    rpc_backward_stream: streaming,
  });
  const block = await RemoteBlock.connect(client, { remote: server.addresses[0], uid: "expert.0" });
  received.length = 0;
  const asked = [];
  const getPoints = (_, method) => {
    asked.push(method);
    return method.endsWith("_stream") ? 2 : 1;
  };
  return { block, dusty: new DustyRemoteBlock(block, { getPoints }), received, asked };
}

test("a unary request carries __dust 1, its other keys, and its tensor unchanged", async () => {
  const { dusty, received } = await echoExpert();
  const metadata = msgpack.encode({ session: "a", __dust: 9 });
  await dusty.stub.rpc_forward({ uid: "expert.0", tensors: [serializeTensor(ramp(3))], metadata });
  expect(received).toHaveLength(1);
  expect(msgpack.decode(received[0].metadata)).toEqual({ session: "a", __dust: 1 });
  expect(same(ramp(3), deserializeTensor(received[0].tensors[0]))).toBe(true);
});

test("of the 256 parts of a streamed tensor only the first has metadata, with __dust 2", async () => {
  const { dusty, received, asked } = await echoExpert();
  const input = ramp(2 ** 21);
  const [output] = await dusty.forward([input]);
  expect(received).toHaveLength(256);
  expect(msgpack.decode(received[0].metadata)).toEqual({ __dust: 2 });
  expect(received.slice(1).filter(({ metadata }) => metadata.length > 0)).toEqual([]);
  expect(asked).toEqual(["rpc_forward_stream"]);
  expect(same(input, output)).toBe(true);
});

test("rpc_info passes through untouched", async () => {
  const { dusty, received, asked } = await echoExpert();
  await dusty.stub.rpc_info({ uid: "expert.0" });
  expect(received).toEqual([{ method: "rpc_info", uid: "expert.0" }]);
  expect(asked).toEqual([]);
});

test.each([
  [3, "rpc_backward"],
  [2 ** 18, "rpc_backward_stream"],
])(
  "backward of %i rows goes through %s, with the compression that the schema asks for",
  async (rows, method) => {
    const { block, received } = await echoExpert(Compression.FLOAT16);
    const { outputs } = await block.backward({ inputs: { input_0: ramp(rows) } }, { output_0: ramp(rows) });
    expect(received[0]).toMatchObject({ method, uid: "expert.0" });
    expect(received[0].tensors[0].compression).toBe(Compression.FLOAT16);
    expect(same(ramp(rows), outputs.input_0)).toBe(true);
  },
);

test("a request that does not fit the schema is refused before it is sent", async () => {
  const { block, received } = await echoExpert();
  await expect(block.forward([])).rejects.toThrow("takes 1 inputs, got 0");
  await expect(block.forward([new Tensor("FP32", [1, 3], new Float32Array(3))])).rejects.toThrow("shape");
  await expect(block.backward({ inputs: { input_0: ramp(1) } }, {})).rejects.toThrow("'output_0' is missing");
  expect(received).toEqual([]);
});
