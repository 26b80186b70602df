import { invalidArgument } from "@pollen-ml/core";
import { type DType, type Shape, Tensor, toRaw } from "@pollen-ml/tensor-serialization";
import { ATTRIBUTE_TYPES, EXTERNAL_LOCATION, ONNX_TYPES } from "./schema.js";

/** A size, a name shared by dimensions of equal size, or -1 for any size. */
export type Dimension = number | string;

/** Bare numbers are integers, because JavaScript cannot tell 1 from 1.0. */
export type Attribute =
  | number
  | string
  | readonly number[]
  | { readonly float: number }
  | { readonly floats: readonly number[] }
  | Tensor;

/** Weights that lie in another file. */
export interface ExternalTensor {
  readonly dtype: DType;
  readonly shape: Shape;
  /** Relative to the model file, and inside its folder. */
  readonly location: string;
  readonly offset: number;
  readonly length: number;
}

export function entryMessages(entries: Readonly<Record<string, string | number>>): object[] {
  return Object.entries(entries).map(([key, value]) => ({ key, value: String(value) }));
}

export function valueInfoMessage(name: string, dtype: DType, shape: readonly Dimension[]): object {
  const dim = shape.map((size) => {
    if (typeof size === "string") return { dimParam: size };
    return size < 0 ? {} : { dimValue: size };
  });
  return { name, type: { tensorType: { elemType: ONNX_TYPES[dtype], shape: { dim } } } };
}

export function tensorMessage(name: string, tensor: Tensor | ExternalTensor): object {
  const header = { name, dims: tensor.shape, dataType: ONNX_TYPES[tensor.dtype] };
  if ("location" in tensor) {
    const { location, offset, length } = tensor;
    return {
      ...header,
      dataLocation: EXTERNAL_LOCATION,
      externalData: entryMessages({ location, offset, length }),
    };
  }
  return tensor.dtype === "BYTES"
    ? { ...header, stringData: tensor.data }
    : { ...header, rawData: toRaw(tensor) };
}

export function attributeMessage(name: string, value: Attribute): object {
  if (typeof value === "string") return { name, type: ATTRIBUTE_TYPES.STRING, s: value };
  if (typeof value === "number") return { name, type: ATTRIBUTE_TYPES.INT, i: integer(name, value) };
  if (value instanceof Tensor) return { name, type: ATTRIBUTE_TYPES.TENSOR, t: tensorMessage(name, value) };
  if ("float" in value) return { name, type: ATTRIBUTE_TYPES.FLOAT, f: value.float };
  if ("floats" in value) return { name, type: ATTRIBUTE_TYPES.FLOATS, floats: value.floats };
  return { name, type: ATTRIBUTE_TYPES.INTS, ints: value.map((item) => integer(name, item)) };
}

function integer(name: string, value: number): number {
  if (!Number.isInteger(value)) {
    throw invalidArgument(`attribute '${name}' is ${value}; write a float as { float } or { floats }`);
  }
  return value;
}
