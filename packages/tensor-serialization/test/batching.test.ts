import fc from "fast-check";
import { expect, test } from "vitest";
import { concatenate, fromValues, pad, split, toValues } from "../src/index.js";
import { FIXED_DTYPES, shapes, tensorsOf } from "./arbitrary-tensors.js";

const ints = (shape, ...values) => fromValues("INT32", shape, values);

test("split undoes concatenate", () => {
  const batches = fc
    .tuple(
      fc.constantFrom(...FIXED_DTYPES, "BYTES"),
      fc.array(fc.nat(3), { maxLength: 2 }),
      fc.array(fc.nat(3), { minLength: 1 }),
    )
    .chain(([dtype, row, counts]) => fc.tuple(...counts.map((count) => tensorsOf(dtype, [count, ...row]))));
  fc.assert(
    fc.property(batches, (parts) => {
      expect(
        split(
          concatenate(parts),
          parts.map(({ shape }) => shape[0]),
        ),
      ).toEqual(parts);
    }),
  );
});

test("split gives views", () => {
  const whole = ints([3], 1, 2, 3);
  split(whole, [1, 2])[1].data[0] = 9;
  expect(toValues(whole)).toEqual([1, 9, 3]);
});

test("pad keeps each element at its coordinates and fills the rest", () => {
  const coordinates = (shape) =>
    shape.reduce(
      (all, size) => all.flatMap((prefix) => Array.from({ length: size }, (_, i) => `${prefix}/${i}`)),
      ["at"],
    );
  fc.assert(
    fc.property(shapes(), fc.array(fc.nat(2), { minLength: 4 }), (shape, extra) => {
      const names = coordinates(shape);
      const larger = shape.map((size, axis) => size + extra[axis]);
      expect(toValues(pad(fromValues("BYTES", shape, names), larger, "-"))).toEqual(
        coordinates(larger).map((name) => (names.includes(name) ? name : "-")),
      );
    }),
  );
  expect(toValues(pad(ints([2, 1], 1, 2), [2, 2]))).toEqual([1, 0, 2, 0]);
  expect(toValues(pad(fromValues("FP16", [1], [1]), [2], -2))).toEqual([1, -2]);
});

test("mismatches are named", () => {
  expect(() => concatenate([ints([1, 1], 1), ints([1, 2], 1, 2)])).toThrow("INT32 [1,1] with INT32 [1,2]");
  expect(() => concatenate([ints([1], 1), fromValues("FP32", [1], [1])])).toThrow("with FP32 [1]");
  expect(() => concatenate([])).toThrow("empty list");
  expect(() => split(ints([2], 1, 2), [1])).toThrow("shape [2] into parts of 1 rows");
  expect(() => split(ints([2], 1, 2), [3, -1])).toThrow();
  expect(() => pad(ints([2], 1, 2), [1])).toThrow("cannot pad shape [2] to [1]");
});
