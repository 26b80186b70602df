import fc from "fast-check";
import { expect, test } from "vitest";
import {
  bfloat16ToFloat32,
  float16ToFloat32,
  float32ToBfloat16,
  float32ToFloat16,
  fromValues,
  Tensor,
  toValues,
} from "../src/index.js";
import { FIXED_DTYPES, tensors } from "./arbitrary-tensors.js";

test("values survive in every dtype", () => {
  fc.assert(
    fc.property(tensors(FIXED_DTYPES), (tensor) => {
      const values = toValues(tensor);
      expect(toValues(fromValues(tensor.dtype, tensor.shape, values))).toEqual(values);
    }),
  );
});

test.each([
  ["BOOL", [true, false], [true, false]],
  ["INT64", [-3, 2n ** 63n - 1n], [-3n, 2n ** 63n - 1n]],
  ["INT8", [-128, 127n], [-128, 127]],
  ["FP16", [0.1, 65519, 65520], [0.0999755859375, 65504, Number.POSITIVE_INFINITY]],
  ["FP16", [1 + 2 ** -11 + 2 ** -40, 1 + 3 * 2 ** -11 - 2 ** -40], [1 + 2 ** -10, 1 + 2 ** -10]],
  ["BF16", [Math.PI, 1e300, -1e-300], [3.140625, Number.POSITIVE_INFINITY, -0]],
  ["BYTES", ["\ufeffé", Uint8Array.of(65)], ["\ufeffé", "A"]],
])("%s converts its values", (dtype, given, expected) => {
  expect(toValues(fromValues(dtype, [given.length], given))).toEqual(expected);
});

test.each([
  ["UINT8", 256, "an integer from 0 to 255, got 256"],
  ["INT32", 1.5, "got 1.5"],
  ["UINT64", -1, "from 0 to 18446744073709551615"],
  ["INT64", 2 ** 53, "past 2^53, a bigint"],
  ["FP32", "1", 'a number, got the string "1"'],
  ["FP16", null, "a number, got null"],
  ["FP64", [1], "got a list"],
  ["BOOL", 1, "true or false, got 1"],
  ["BYTES", Object.create(null), "a string, got an object"],
])("%s refuses a value that it cannot hold", (dtype, value, message) => {
  expect(() => fromValues(dtype, [1], [value])).toThrow(message);
});

test("numbers become the same 64-bit integers as bigints do", () => {
  fc.assert(
    fc.property(fc.array(fc.maxSafeInteger()), (numbers) => {
      expect(toValues(fromValues("INT64", [numbers.length], numbers))).toEqual(numbers.map(BigInt));
    }),
  );
  expect(() => fromValues("UINT64", [1], [-1])).toThrow("an integer from 0 to 18446744073709551615, got -1");
});

test("strings of any length are encoded as they would be alone", () => {
  const texts = fc
    .tuple(fc.constantFrom("a", "語", "😀", "\ud800"), fc.nat(4000))
    .map(([unit, n]) => unit.repeat(n));
  fc.assert(
    fc.property(fc.array(texts), (list) => {
      const hex = (text) => Buffer.from(text).toString("hex");
      expect(fromValues("BYTES", [list.length], list).data.map(hex)).toEqual(list.map(hex));
    }),
  );
});

test("a wrong count and binary BYTES are named", () => {
  expect(() => fromValues("FP32", [2 ** 40], [1])).toThrow("needs 1099511627776 elements, got 1");
  expect(() => toValues(new Tensor("BYTES", [1], [Uint8Array.of(255)]))).toThrow(
    "element 0 of BYTES data is not UTF-8",
  );
});

test.each([
  ["float16", float16ToFloat32, float32ToFloat16, 0x7c00],
  ["bfloat16", bfloat16ToFloat32, float32ToBfloat16, 0x7f80],
])("every finite %s survives, and every midpoint rounds to even", (_, widen, narrow, finite) => {
  const halves = Uint16Array.from({ length: finite }, (_, bits) => bits);
  const values = widen(halves);
  const midpoints = values.subarray(1).map((value, i) => (value + values[i]) / 2);
  const differences = (actual, expected) => actual.filter((bits, i) => bits !== expected(i)).length;
  expect(differences(narrow(values), (i) => i)).toBe(0);
  expect(differences(narrow(values.map((value) => -value)), (i) => i | 0x8000)).toBe(0);
  expect(differences(narrow(midpoints), (i) => i + (i & 1))).toBe(0);
  expect(widen(narrow(new Float32Array(Uint32Array.of(0x7f800001).buffer)))[0]).toBeNaN();
});
