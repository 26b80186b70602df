import { ARRAY_TYPES, elementCount, fromRaw, fromValues, toRaw } from "@pollen-ml/tensor-serialization";
import fc from "fast-check";

const name = fc.string({ unit: "grapheme", minLength: 1, maxLength: 6 }).map((text) => `_${text}`);
const shape = fc.array(fc.integer({ min: 0, max: 3 }), { maxLength: 3 });

export const ALL_DTYPES = [...Object.keys(ARRAY_TYPES), "BYTES"];
export const JSON_DTYPES = ALL_DTYPES.filter((dtype) => dtype !== "FP16" && dtype !== "BF16");

const VALUES = {
  BOOL: fc.boolean(),
  FP32: fc.float(),
  FP64: fc.double(),
  BYTES: fc.oneof(fc.string({ unit: "grapheme" }), fc.constantFrom('"[NaN', ", 12345678901234567890", "\\")),
};

function tensor(dtype, shape) {
  const count = elementCount(shape);
  if (dtype in VALUES) {
    return fc
      .array(VALUES[dtype], { minLength: count, maxLength: count })
      .map((values) => fromValues(dtype, shape, values));
  }
  const size = count * ARRAY_TYPES[dtype].BYTES_PER_ELEMENT;
  return fc.uint8Array({ minLength: size, maxLength: size }).map((bytes) => fromRaw(dtype, shape, bytes));
}

export const tensors = (dtypes) =>
  fc.dictionary(
    name,
    fc.tuple(fc.constantFrom(...dtypes), shape).chain((pair) => tensor(...pair)),
    { maxKeys: 3, noNullPrototype: true },
  );

export const parameters = fc.dictionary(
  name,
  fc.oneof(
    fc.boolean(),
    fc.string(),
    fc.maxSafeInteger(),
    fc.double({ min: -1e9, max: 1e9, noInteger: true }),
    fc.bigInt(2n ** 53n, 2n ** 64n - 1n),
    fc.bigInt(-(2n ** 63n), -(2n ** 53n)),
  ),
  { minKeys: 1, maxKeys: 3, noNullPrototype: true },
);

export const request = (dtypes) =>
  fc.record(
    {
      inputs: tensors(dtypes),
      id: name,
      outputs: fc.array(name, { minLength: 1, maxLength: 2 }),
      parameters,
      priority: fc.integer({ min: 1 }),
      timeoutMicros: fc.integer({ min: 1 }),
      sequence: fc.record({
        id: fc.oneof(name, fc.integer({ min: 1 }), fc.constant(2n ** 64n - 1n)),
        start: fc.boolean(),
        end: fc.boolean(),
      }),
    },
    { requiredKeys: ["inputs"] },
  );

/** Tensors in a form that compares bit for bit, except that one NaN equals another. */
export const comparable = (tensors) =>
  Object.entries(tensors).map(([name, tensor]) => {
    const isFloat = tensor.dtype === "FP32" || tensor.dtype === "FP64";
    return [name, tensor.dtype, tensor.shape, [...(isFloat ? tensor.data : toRaw(tensor))]];
  });
