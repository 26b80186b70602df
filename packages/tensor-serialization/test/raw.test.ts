import fc from "fast-check";
import { expect, test } from "vitest";
import { fromRaw, fromValues, toRaw } from "../src/index.js";
import { tensors } from "./arbitrary-tensors.js";

test("any tensor survives, at any alignment, in a Buffer", () => {
  fc.assert(
    fc.property(tensors(), fc.nat(8), (tensor, offset) => {
      const bytes = Buffer.concat([Buffer.alloc(offset), toRaw(tensor)]).subarray(offset);
      expect(fromRaw(tensor.dtype, tensor.shape, bytes)).toEqual(tensor);
    }),
  );
});

test("aligned bytes are viewed both ways", () => {
  const bytes = new Uint8Array(24);
  const tensor = fromRaw("FP32", [2], bytes.subarray(4, 12));
  expect(tensor.data.buffer).toBe(bytes.buffer);
  expect(toRaw(tensor).buffer).toBe(bytes.buffer);
  expect(toRaw(tensor).length).toBe(8);
});

test("BYTES elements have a little-endian length prefix", () => {
  expect([...toRaw(fromValues("BYTES", [2], ["ab", ""]))]).toEqual([2, 0, 0, 0, 97, 98, 0, 0, 0, 0]);
});

test.each([
  ["FP32", [2, 2], [0, 0, 0], "FP32 of shape [2,2] needs 16 bytes, got 3"],
  ["FP64", [2 ** 40], [], "needs 8796093022208 bytes, got 0"],
  ["FP32", [-1], [], "non-negative integers"],
  ["FLOAT", [0], [], "unknown dtype 'FLOAT'"],
  ["BYTES", [2 ** 40], [0, 0, 0, 0], "needs at least 4398046511104 bytes, got 4"],
  ["BYTES", [1], [255, 255, 255, 255, 1], "needs 4294967295 bytes for element 0, got 1"],
  ["BYTES", [2], [4, 0, 0, 0, 1, 2, 3, 4], "needs 2 elements, got 1"],
  ["BYTES", [1], [0, 0, 0, 0, 9], "needs 4 bytes for its 1 elements, got 5"],
])("%s %j with bytes %j is refused", (dtype, shape, bytes, message) => {
  expect(() => fromRaw(dtype, shape, Uint8Array.from(bytes))).toThrow(message);
});
