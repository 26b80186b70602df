import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  Compression,
  combineFromStreaming,
  deserializeTensor,
  deserializeTensorAsync,
  ExpertRequest,
  ExpertResponse,
  serializeTensor,
  serializeTensorAsync,
  splitForStreaming,
  TensorAssembler,
  TensorMessage,
} from "../src/hivemind/index.js";
import { fromValues, Tensor, toRaw } from "../src/index.js";
import { damaged, FIXED_DTYPES, tensors } from "./arbitrary-tensors.js";

const LOSSY = Object.entries(Compression).slice(1);
const overWire = (message) => TensorMessage.decode(TensorMessage.encode(message));
const same = (a, b) =>
  `${a.dtype}${a.shape}` === `${b.dtype}${b.shape}` && Buffer.compare(toRaw(a), toRaw(b)) === 0;
const floats = (values) => fromValues("FP32", [values.length], values);
const roundTrip = (tensor, compression) =>
  deserializeTensor(overWire(serializeTensor(tensor, { compression })));
const wave = (rows, width) =>
  new Tensor(
    "FP32",
    [rows, width],
    new Float32Array(rows * width).map((_, index) => 3 + Math.sin(index)),
  );
const coded = (code) => expect.objectContaining({ code });

test("any tensor comes back from its parts, at any part size", () => {
  fc.assert(
    fc.property(tensors(FIXED_DTYPES), fc.integer({ min: 1, max: 40 }), (tensor, size) => {
      const parts = splitForStreaming(serializeTensor(tensor), size).map(overWire);
      return same(deserializeTensor(combineFromStreaming(parts)), tensor);
    }),
  );
});

test("float32 of shape [2^21, 2] splits into 256 parts and comes back equal", () => {
  const tensor = wave(2 ** 21, 2);
  const parts = splitForStreaming(serializeTensor(tensor), 64 * 1024).map(overWire);
  expect([parts.length, parts[0].chunks]).toEqual([256, 256]);
  expect(same(deserializeTensor(combineFromStreaming(parts)), tensor)).toBe(true);
});

test("a missing part, a missing start and too many bytes are refused", () => {
  const parts = splitForStreaming(serializeTensor(wave(10, 10)), 100);
  expect(() => combineFromStreaming(parts.slice(0, -1))).toThrow(coded("DATA_LOSS"));
  expect(() => combineFromStreaming(parts.slice(1))).toThrow(/no dtype/);
  expect(() => combineFromStreaming(parts, { maxBytes: 399 })).toThrow(coded("LIMIT_EXCEEDED"));
  expect(new TensorAssembler().add(parts).add(parts).finish()).toHaveLength(2);
});

test("uncompressed tensors are viewed, also inside a received request", () => {
  const tensor = wave(100, 100);
  const message = serializeTensor(tensor);
  expect(message.buffer.buffer === tensor.data.buffer).toBe(true);
  for (const uid of ["", "a", "ab", "abc"]) {
    const wire = ExpertRequest.encode({ uid, tensors: [message, message], metadata: Uint8Array.of(1) });
    const received = ExpertRequest.decode(wire).tensors.map(deserializeTensor);
    expect(received.map((copy) => same(copy, tensor) && copy.data.buffer === wire.buffer)).toEqual([
      true,
      true,
    ]);
  }
});

test("bfloat16 is read in both layouts", () => {
  const tensor = fromValues("BF16", [3], [1, -2.5, 256]);
  const messages = [false, true].map((legacyBfloat16) => serializeTensor(tensor, { legacyBfloat16 }));
  expect(messages.map(({ buffer }) => buffer.length)).toEqual([6, 12]);
  expect(messages.map(deserializeTensor)).toEqual([tensor, tensor]);
});

describe.each(LOSSY)("%s", (_, compression) => {
  test("stays close at any size, and keeps empty and constant tensors", () => {
    fc.assert(
      fc.property(fc.nat(3), fc.nat(5000), (rows, width) => {
        const tensor = wave(rows, width);
        const { shape, data } = roundTrip(tensor, compression);
        expect(shape).toEqual([rows, width]);
        return data.every((value, index) => Math.abs(value - tensor.data[index]) < 0.04);
      }),
      {
        numRuns: 30,
        examples: [
          [0, 3],
          [3, 0],
          [1, 1],
        ],
      },
    );
    for (const value of [0, 7]) {
      expect([...roundTrip(floats([value, value, value]), compression).data]).toEqual([value, value, value]);
    }
  });

  test("gives the same on the worker thread, errors and cancellation included", async () => {
    const tensor = wave(513, 513);
    const message = await serializeTensorAsync(tensor, { compression });
    expect(Buffer.compare(message.buffer, serializeTensor(tensor, { compression }).buffer)).toBe(0);
    for (const length of [0, 2000]) {
      const short = { ...message, buffer: message.buffer.subarray(0, length) };
      await expect(deserializeTensorAsync(short)).rejects.toEqual(coded("INVALID_ARGUMENT"));
    }
    await expect(deserializeTensorAsync(message, { signal: AbortSignal.abort() })).rejects.toEqual(
      coded("CANCELLED"),
    );
    expect(same(await deserializeTensorAsync(message), deserializeTensor(message))).toBe(true);
  });

  test("refuses integers", () => {
    expect(() => roundTrip(fromValues("INT32", [1], [1]), compression)).toThrow(/cannot hold INT32/);
  });
});

test.each([1, 3, 1000, 5001])("MEANSTD_16BIT keeps rows of %i apart, whatever their scales", (width) => {
  const scaleOf = (index) => 10 ** (Math.floor(index / width) % 7);
  const rows = Math.ceil(12_000 / width);
  const values = new Float32Array(rows * width).map((_, index) => (3 + Math.sin(index)) * scaleOf(index));
  const tensor = new Tensor("FP32", [rows, width], values);
  const { data } = deserializeTensor(serializeTensor(tensor, { compression: Compression.MEANSTD_16BIT }));
  expect(data.findIndex((value, index) => !(Math.abs(value - values[index]) < scaleOf(index) / 500))).toBe(
    -1,
  );
});

test("FLOAT16 clamps wherever the overflow is, and the others refuse what is not finite", () => {
  for (let at = 0; at < 5; at++) {
    for (const sign of [1, -1]) {
      const values = [1, 1, 1, 1, 1];
      const { data } = roundTrip(floats(values.with(at, sign * 1e9)), Compression.FLOAT16);
      expect([...data]).toEqual(values.with(at, sign * 65504));
    }
  }
  for (const [, compression] of LOSSY.filter(([name]) => name !== "FLOAT16")) {
    for (const value of [Number.NaN, Infinity]) {
      expect(() => roundTrip(floats([1, value]), compression)).toThrow(/NaN or infinity/);
    }
  }
});

test.each(Object.entries(Compression))("%s refuses a shape that lies about its buffer", (_, compression) => {
  const message = serializeTensor(wave(4, 4), { compression });
  for (const size of [[4, 5], [4, 3], [], [2 ** 31, 2], [2 ** 32 - 1, 2 ** 32 - 1, 2 ** 32 - 1]]) {
    expect(() => deserializeTensor(overWire({ ...message, size }))).toThrow(coded("INVALID_ARGUMENT"));
  }
});

test("a damaged message is read or gets a coded error", () => {
  const wires = Object.values(Compression).map((compression) => {
    const response = { tensors: [serializeTensor(wave(2, 3), { compression })], metadata: Uint8Array.of(1) };
    return new Uint8Array(ExpertResponse.encode(response));
  });
  fc.assert(
    fc.property(damaged(fc.constantFrom(...wires)), (wire) => {
      try {
        ExpertResponse.decode(wire).tensors.map(deserializeTensor);
      } catch (error) {
        expect(error.name).toBe("PollenError");
      }
    }),
    { numRuns: 1000 },
  );
});

test("a message cannot make millions of tensors or dimensions", () => {
  const emptyTensors = Buffer.alloc(2 ** 20, Uint8Array.of(0x12, 0));
  expect(() => ExpertRequest.decode(emptyTensors)).toThrow(/MAX_TENSORS/);
  const deep = { ...serializeTensor(wave(1, 1)), size: Array(1000).fill(1) };
  expect(() => overWire(deep)).toThrow(/MAX_TENSOR_HEADER/);
  expect(() => ExpertResponse.decode(ExpertResponse.encode({ tensors: [deep] }))).toThrow(
    /MAX_TENSOR_HEADER/,
  );
});
