import { invalidArgument, type PollenError } from "@pollen-ml/core";
import { ARRAY_TYPES, type DataOf, type DType, isDType } from "./dtype.js";
import {
  bfloat16ToFloat32,
  float16ToFloat32,
  float32ToBfloat16,
  float32ToFloat16,
  roundToOdd,
} from "./half-floats.js";
import { elementCount, formatShape, type Shape, Tensor } from "./tensor.js";
import { encodeTexts } from "./utf8.js";

export type Value = number | bigint | boolean | string;

/** The JavaScript type of one element of a dtype. */
export type ValueOf<D extends DType> = D extends "BOOL"
  ? boolean
  : D extends "BYTES"
    ? string
    : D extends "INT64" | "UINT64"
      ? bigint
      : number;

type Values = ArrayLike<unknown>;

const SMALL_INTEGER_RANGES = {
  UINT8: [0, 2 ** 8 - 1],
  UINT16: [0, 2 ** 16 - 1],
  UINT32: [0, 2 ** 32 - 1],
  INT8: [-(2 ** 7), 2 ** 7 - 1],
  INT16: [-(2 ** 15), 2 ** 15 - 1],
  INT32: [-(2 ** 31), 2 ** 31 - 1],
} as const;

const LARGE_INTEGER_RANGES = {
  UINT64: [0n, 2n ** 64n - 1n],
  INT64: [-(2n ** 63n), 2n ** 63n - 1n],
} as const;

const utf8Decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Builds a tensor from a flat, row-major list. A value that the dtype cannot hold is refused, never wrapped. */
export function fromValues<D extends DType>(dtype: D, shape: Shape, values: Values): Tensor<D> {
  if (!isDType(dtype)) throw invalidArgument(`unknown dtype '${dtype}'`);
  const expected = elementCount(shape);
  if (values.length !== expected) {
    throw invalidArgument(`shape ${formatShape(shape)} needs ${expected} elements, got ${values.length}`);
  }
  return new Tensor(dtype, shape, convert(dtype, values) as DataOf[D]);
}

/** The elements as a flat list. Refuses BYTES that are not UTF-8, which a string cannot carry. */
export function toValues<D extends DType>(tensor: Tensor<D>): ValueOf<D>[] {
  const { dtype, data } = tensor as Tensor;
  if (Array.isArray(data)) return data.map(decodeText) as ValueOf<D>[];
  const elements = dtype === "FP16" || dtype === "BF16" ? toFloat32(tensor) : data;
  const values = new Array<Value>(elements.length);
  if (dtype === "BOOL") for (let i = 0; i < values.length; i++) values[i] = elements[i] !== 0;
  else for (let i = 0; i < values.length; i++) values[i] = elements[i];
  return values as ValueOf<D>[];
}

/** The elements of a floating-point tensor as float32. FP32 data is returned as it is. */
export function toFloat32({ dtype, data }: Tensor): Float32Array {
  if (dtype === "FP32") return data as Float32Array;
  if (dtype === "FP16") return float16ToFloat32(data as Uint16Array);
  if (dtype === "BF16") return bfloat16ToFloat32(data as Uint16Array);
  if (dtype === "FP64") return new Float32Array(data as Float64Array);
  throw invalidArgument(`expected a floating-point tensor, got ${dtype}`);
}

function convert(dtype: DType, values: Values): DataOf[DType] {
  switch (dtype) {
    case "FP32":
    case "FP64":
      return fillFloats(dtype, values, new ARRAY_TYPES[dtype](values.length));
    case "FP16":
    case "BF16": {
      const singles = roundToOdd(fillFloats(dtype, values, new Float64Array(values.length)));
      return dtype === "FP16" ? float32ToFloat16(singles) : float32ToBfloat16(singles);
    }
    case "INT64":
    case "UINT64":
      return toLargeIntegers(dtype, values);
    case "BOOL":
      return toBooleans(values);
    case "BYTES":
      return toByteStrings(values);
    default:
      return toSmallIntegers(dtype, values);
  }
}

function wrongValue(dtype: DType, index: number, expected: string, value: unknown): PollenError {
  let got: string;
  if (typeof value === "string") got = `the string ${JSON.stringify(value.slice(0, 40))}`;
  else if (typeof value === "object" && value) got = Array.isArray(value) ? "a list" : "an object";
  else got = String(value);
  return invalidArgument(`element ${index} of ${dtype} data must be ${expected}, got ${got}`);
}

function fillFloats<T extends Float32Array | Float64Array>(dtype: DType, values: Values, data: T): T {
  for (let i = 0; i < data.length; i++) {
    const value = values[i];
    if (typeof value === "number") data[i] = value;
    else if (typeof value === "bigint") data[i] = Number(value);
    else throw wrongValue(dtype, i, "a number", value);
  }
  return data;
}

function toSmallIntegers(dtype: keyof typeof SMALL_INTEGER_RANGES, values: Values): DataOf[DType] {
  const [min, max] = SMALL_INTEGER_RANGES[dtype];
  const data = new ARRAY_TYPES[dtype](values.length);
  for (let i = 0; i < data.length; i++) {
    const value = (typeof values[i] === "bigint" ? Number(values[i]) : values[i]) as number;
    if (!Number.isInteger(value) || value < min || value > max) {
      throw wrongValue(dtype, i, `an integer from ${min} to ${max}`, values[i]);
    }
    data[i] = value;
  }
  return data;
}

function toLargeIntegers(dtype: keyof typeof LARGE_INTEGER_RANGES, values: Values): DataOf[DType] {
  const [min, max] = LARGE_INTEGER_RANGES[dtype];
  const data = new ARRAY_TYPES[dtype](values.length);
  // A number is written as two halves, which spares making a bigint of it.
  const halves = new Int32Array(data.buffer);
  const least = Number(min);
  for (let i = 0; i < data.length; i++) {
    const value = values[i];
    if (typeof value === "number" && Number.isSafeInteger(value) && value >= least) {
      halves[2 * i] = value;
      halves[2 * i + 1] = Math.floor(value / 2 ** 32);
      continue;
    }
    if (typeof value !== "bigint" || value < min || value > max) {
      // A number past 2^53 may already have been rounded.
      const hint = Number.isInteger(value) && !Number.isSafeInteger(value) ? " (past 2^53, a bigint)" : "";
      throw wrongValue(dtype, i, `an integer from ${min} to ${max}${hint}`, values[i]);
    }
    data[i] = value;
  }
  return data;
}

function toBooleans(values: Values): Uint8Array {
  const data = new Uint8Array(values.length);
  for (let i = 0; i < data.length; i++) {
    if (typeof values[i] !== "boolean") throw wrongValue("BOOL", i, "true or false", values[i]);
    data[i] = values[i] ? 1 : 0;
  }
  return data;
}

function toByteStrings(values: Values): Uint8Array[] {
  const elements = Array.from(values);
  const wrong = elements.findIndex((value) => typeof value !== "string" && !(value instanceof Uint8Array));
  if (wrong >= 0) throw wrongValue("BYTES", wrong, "a string", elements[wrong]);
  return encodeTexts(elements as (string | Uint8Array)[]);
}

function decodeText(element: Uint8Array, index: number): string {
  try {
    return utf8Decoder.decode(element);
  } catch (cause) {
    throw invalidArgument(`element ${index} of BYTES data is not UTF-8 text`, { cause });
  }
}
