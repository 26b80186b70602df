import fc from "fast-check";
import { ARRAY_TYPES, elementCount, fromRaw, Tensor } from "../src/index.js";

export const FIXED_DTYPES = Object.keys(ARRAY_TYPES);
export const shapes = (minLength = 0) => fc.array(fc.nat(4), { minLength, maxLength: 4 });

export function tensorsOf(dtype, shape) {
  const count = elementCount(shape);
  if (dtype === "BYTES") {
    return fc
      .array(fc.uint8Array(), { minLength: count, maxLength: count })
      .map((data) => new Tensor(dtype, shape, data));
  }
  const length = count * ARRAY_TYPES[dtype].BYTES_PER_ELEMENT;
  return fc
    .uint8Array({ minLength: length, maxLength: length, max: dtype === "BOOL" ? 1 : 255 })
    .map((bytes) => fromRaw(dtype, shape, bytes));
}

export function tensors(dtypes = [...FIXED_DTYPES, "BYTES"], minRank = 0) {
  return fc
    .tuple(fc.constantFrom(...dtypes), shapes(minRank))
    .chain(([dtype, shape]) => tensorsOf(dtype, shape));
}

/** A file with a few bytes overwritten and perhaps its end cut off. */
export function damaged(files) {
  const edits = fc.array(fc.tuple(fc.nat(200), fc.nat(255)), { maxLength: 3 });
  return fc.tuple(files, edits, fc.option(fc.nat(300), { nil: undefined })).map(([file, changes, end]) => {
    const copy = file.slice(0, end);
    for (const [index, byte] of changes) copy[index] = byte;
    return copy;
  });
}
