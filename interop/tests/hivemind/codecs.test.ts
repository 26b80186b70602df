import { join } from "node:path";
import { Tensor, toValues } from "@pollen-ml/tensor-serialization";
import {
  BatchTensorDescriptor,
  Compression,
  combineFromStreaming,
  DictionaryDHTValue,
  deserializeTensor,
  Float,
  msgpack,
  serializeTensor,
  splitForStreaming,
  TensorMessage,
  Tuple,
} from "@pollen-ml/tensor-serialization/hivemind";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Agent } from "./agent.js";

let agent;
beforeAll(() => {
  agent = Agent.python(join(import.meta.dirname, "codecs_agent.py"));
});
afterAll(() => agent?.stop());

const parse = (text) => TensorMessage.decode(Buffer.from(text, "base64"));
const format = (message) => Buffer.from(TensorMessage.encode(message)).toString("base64");
const numbers = (tensor) => Array.from(toValues(tensor), Number);
const rms = (a, b) => Math.sqrt(a.reduce((sum, value, index) => sum + (value - b[index]) ** 2, 0) / a.length);

const INTEGERS = ["bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"];
const FLOATS = ["float16", "bfloat16", "float32", "float64"];

test.each([...INTEGERS, ...FLOATS, "complex64", "complex128"])(
  "uncompressed %s is the same in both directions",
  async (dtype) => {
    for (const shape of [[3, 5], [], [0, 4]]) {
      for (const legacyBfloat16 of [true, false]) {
        const theirs = await agent.call("encode", {
          dtype,
          shape,
          compression: 0,
          legacy_bfloat16: legacyBfloat16,
        });
        const tensor = deserializeTensor(parse(theirs.message));
        expect(numbers(tensor)).toEqual(theirs.decoded.values);
        const ours = format(
          serializeTensor(tensor, { legacyBfloat16, complex: dtype.startsWith("complex") }),
        );
        expect(ours).toBe(theirs.message);
        expect(await agent.call("decode", { message: ours })).toEqual(theirs.decoded);
      }
    }
  },
);

const lossy = Object.entries(Compression)
  .slice(1)
  .flatMap(([name, compression]) => FLOATS.map((dtype) => ({ name, compression, dtype })))
  .filter(({ name, dtype }) => dtype !== "bfloat16" || name.endsWith("8BIT"));

test.each(lossy)(
  "$name of $dtype is read by the other side, and loses no more",
  async ({ dtype, compression }) => {
    // The second has more elements than the quantiles sample, and a last block that is not full.
    for (const shape of [
      [3, 701],
      [7, 30, 513],
    ]) {
      const theirs = await agent.call("encode", { dtype, shape, compression });
      const original = deserializeTensor(parse(theirs.original));
      const theirLoss = rms(theirs.decoded.values, numbers(original));
      const read = deserializeTensor(parse(theirs.message));
      expect([read.dtype, read.shape]).toEqual([original.dtype, shape]);
      // torch rounds a float16 tensor twice when it undoes the scaling, and we round once.
      const rounding = dtype === "float16" && compression === Compression.MEANSTD_16BIT ? 2e-3 : 1e-6;
      expect(rms(numbers(read), theirs.decoded.values)).toBeLessThan(rounding);

      const ours = serializeTensor(original, { compression, requiresGrad: true });
      expect(ours.buffer.length).toBe(parse(theirs.message).buffer.length);
      const decoded = await agent.call("decode", { message: format(ours) });
      expect(decoded).toMatchObject({ dtype: `torch.${dtype}`, shape, requiresGrad: true });
      expect(rms(decoded.values, numbers(deserializeTensor(ours)))).toBeLessThan(rounding);
      expect(rms(decoded.values, numbers(original))).toBeLessThanOrEqual(theirLoss * 1.1);
    }
  },
);

test("each side reassembles what the other split, and splits it alike", async () => {
  const tensor = new Tensor(
    "FP32",
    [2 ** 17, 2],
    Float32Array.from({ length: 2 ** 18 }, (_, index) => index),
  );
  const parts = splitForStreaming(serializeTensor(tensor)).map(format);
  const theirs = await agent.call("resplit", { parts, chunk_bytes: 65_536 });
  expect(theirs.map((part, index) => part === parts[index])).toEqual(Array(16).fill(true));
  const uneven = await agent.call("resplit", { parts, chunk_bytes: 100_001 });
  expect(
    Buffer.from(deserializeTensor(combineFromStreaming(uneven.map(parse))).data.buffer).equals(
      Buffer.from(tensor.data.buffer),
    ),
  ).toBe(true);
});

test("msgpack has the same bytes, and schemas arrive as real tuples and descriptors", async () => {
  const descriptor = new BatchTensorDescriptor({
    shape: [3, 4],
    dtype: "FP16",
    compression: Compression.FLOAT16,
  });
  const examples = [
    new Tuple([1, new Tuple([]), [new Tuple([2])]]),
    [0, 64, 127, 128, -32, -33, 2 ** 32, -(2 ** 31) - 1, 2n ** 63n, new Float(5), 0.5],
    { é: null, b: Uint8Array.of(0), c: true },
    new Map([[1, 2]]),
    new DictionaryDHTValue([{ subkey: "a", value: Uint8Array.of(1), expirationTime: 4e9 }]),
  ];
  const pack = (value) => Buffer.from(msgpack.encode(value)).toString("base64");
  const theirs = await agent.call("pack_examples");
  expect(examples.map(pack)).toEqual(theirs.slice(0, -1));
  examples[1][9] = 5;
  expect(theirs.map((text) => msgpack.decode(Buffer.from(text, "base64")))).toEqual([
    ...examples,
    descriptor,
  ]);
  expect(await agent.call("unpack", { data: pack(new Tuple([descriptor])) })).toMatch(
    /^\(BatchTensorDescriptor\(size=\(None, 3, 4\), dtype=torch.float16, .*compression=2\),\)$/,
  );
});
