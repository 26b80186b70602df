import {
  ARRAY_TYPES,
  type DType,
  formatShape,
  fromValues,
  type Shape,
  Tensor,
  type TypedArray,
  type Value,
} from "@pollen-ml/tensor-serialization";
import { MAX_RANK } from "./tensors.js";

export type NestedValues = Value | readonly NestedValues[];

/** A `Tensor` is taken as it is. Anything else gets its dtype from the model's config. */
export type TensorLike = Tensor | TypedArray | NestedValues;

/** A flat list fills the one dimension of `declared` that is -1. */
export function toTensor(value: TensorLike, dtype: DType, declared: Shape): Tensor {
  if (value instanceof Tensor) return value;
  if (Array.isArray(value) && Array.isArray(value[0])) {
    const shape = nestedShape(value);
    return fromValues(dtype, shape, flattenExactly(value, shape, 0, []));
  }
  const flat =
    Array.isArray(value) || (ArrayBuffer.isView(value) && dtype !== "BYTES") ? (value as unknown[]) : [value];
  const shape = fitShape(declared, flat.length);
  // A Uint16Array given for half floats holds their bits.
  const isOwnType = dtype !== "BYTES" && (flat as unknown) instanceof ARRAY_TYPES[dtype];
  return isOwnType ? new Tensor(dtype, shape, value as TypedArray) : fromValues(dtype, shape, flat);
}

/** The shape of a flat list, which is known when the model leaves at most one dimension free. */
function fitShape(declared: Shape, count: number): Shape {
  const fixed = declared.reduce((product, size) => (size < 0 ? product : product * size), 1);
  const free = declared.filter((size) => size < 0).length;
  if (free > 1 && count !== fixed) {
    throw new Error(`a flat list does not say how it fills shape ${formatShape(declared)}; nest it`);
  }
  if (count % fixed !== 0) throw new Error(`${count} elements do not fill shape ${formatShape(declared)}`);
  return declared.map((size) => (size < 0 ? count / fixed : size));
}

function nestedShape(list: readonly unknown[]): Shape {
  const shape: number[] = [];
  for (let item: unknown = list; Array.isArray(item) && shape.length < MAX_RANK.max; item = item[0]) {
    shape.push(item.length);
  }
  return shape;
}

function flattenExactly(list: unknown, shape: Shape, axis: number, flat: unknown[]): unknown[] {
  if (!Array.isArray(list) || list.length !== shape[axis]) {
    const got = Array.isArray(list) ? list.length : "a single value";
    throw new Error(`expected every list along axis ${axis} to hold ${shape[axis]} items, got ${got}`);
  }
  if (axis === shape.length - 1) for (const item of list) flat.push(item);
  else for (const item of list) flattenExactly(item, shape, axis + 1, flat);
  return flat;
}
