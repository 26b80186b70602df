import { invalidArgument } from "@pollen-ml/core";
import type { Parameters, ParameterValue, Tensors } from "@pollen-ml/model-runtime";
import { type DType, fromValues, type Tensor, toRaw } from "@pollen-ml/tensor-serialization";
import type { Long } from "protobufjs";
import type { InferParameter, InferParameters, InferTensor, Int64 } from "./grpc-messages.js";
import type { RequestDraft, ServedResponse } from "./messages.js";
import { addSharedInput, checkParameterValue, sharedSlice } from "./parameters.js";
import { addTensor, type Role, readRaw, type TensorHeader, tensorError, tensorHeader } from "./tensors.js";

/** FP16 and BF16 have no typed form. */
const CONTENTS_FIELD: Readonly<Partial<Record<DType, string>>> = {
  BOOL: "bool_contents",
  INT8: "int_contents",
  INT16: "int_contents",
  INT32: "int_contents",
  INT64: "int64_contents",
  UINT8: "uint_contents",
  UINT16: "uint_contents",
  UINT32: "uint_contents",
  UINT64: "uint64_contents",
  FP32: "fp32_contents",
  FP64: "fp64_contents",
  BYTES: "bytes_contents",
};

const NO_BYTES = new Uint8Array(0);

/** Inputs in shared memory go to `request`, and have no entry in `raw`. */
export function readTensors(
  role: Role,
  entries: readonly InferTensor[],
  raw: readonly Uint8Array[],
  request?: RequestDraft,
): Tensors {
  const tensors: Record<string, Tensor> = {};
  let used = 0;
  for (const { name, datatype, shape, parameters: given, contents } of entries) {
    const parameters = readParameters(given);
    const slice = parameters && sharedSlice(role, name, parameters);
    const header = tensorHeader(role, name, datatype, shape.map(toNumber));
    const isTyped = contents && Object.values(contents).some((values) => values.length > 0);
    if (isTyped && (slice || raw.length > 0)) {
      const other = slice ? "shared memory" : `raw_${role}_contents`;
      throw tensorError(header, `expected either typed contents or ${other}, got both`);
    }
    if (slice && request) addSharedInput(request, header, slice);
    else if (raw.length === 0) addTensor(tensors, header, readContents(header, contents));
    else if (used < raw.length) addTensor(tensors, header, readRaw(header, raw[used++]));
    else throw tensorError(header, `expected an entry in raw_${role}_contents, which has ${raw.length}`);
  }
  if (raw.length > used) {
    throw invalidArgument(`expected ${used} entries in raw_${role}_contents, got ${raw.length}`);
  }
  return tensors;
}

/** Returns the entries and adds the elements to `raw`. Always raw, since Python clients read nothing else. */
export function writeTensors(
  tensors: Tensors,
  raw: Uint8Array[],
  shared?: ServedResponse["sharedOutputs"],
): InferTensor[] {
  const entries: InferTensor[] = [];
  for (const name in tensors) {
    const tensor = tensors[name];
    entries.push({ name, datatype: tensor.dtype, shape: tensor.shape });
    // Clients find an output's bytes by its position.
    raw.push(shared?.has(name) ? NO_BYTES : toRaw(tensor));
  }
  return entries;
}

export function readParameters(given: InferParameters | undefined): Parameters | undefined {
  let parameters: Record<string, ParameterValue> | undefined;
  for (const key in given) {
    const parameter = given[key];
    const value = parameter[parameter.parameter_choice as keyof InferParameter];
    const plain = typeof value === "object" ? toInteger(value) : value;
    checkParameterValue(key, plain);
    parameters ??= {};
    parameters[key] = plain;
  }
  return parameters;
}

export function writeParameters(parameters: Parameters | undefined): InferParameters | undefined {
  if (!parameters) return undefined;
  const written: Record<string, InferParameter> = {};
  for (const key in parameters) {
    const value = parameters[key];
    checkParameterValue(key, value);
    written[key] = writeParameter(value);
  }
  return written;
}

function writeParameter(value: ParameterValue): InferParameter {
  if (typeof value === "boolean") return { bool_param: value };
  if (typeof value === "string") return { string_param: value };
  if (typeof value === "number")
    return Number.isSafeInteger(value) ? { int64_param: value } : { double_param: value };
  return value < 2n ** 63n ? { int64_param: String(value) } : { uint64_param: String(value) };
}

function readContents(header: TensorHeader, contents: InferTensor["contents"]): Tensor {
  const { dtype, shape } = header;
  const field = CONTENTS_FIELD[dtype];
  if (!field) throw tensorError(header, `${dtype} has no typed contents; use raw_${header.role}_contents`);
  const other = Object.keys(contents ?? {}).find((key) => key !== field && contents?.[key].length);
  if (other) throw tensorError(header, `expected ${dtype} data in ${field}, got ${other}`);
  const values = contents?.[field] ?? [];
  try {
    const isLong = dtype === "INT64" || dtype === "UINT64";
    return fromValues(dtype, shape, isLong ? (values as Long[]).map(toInteger) : values);
  } catch (error) {
    throw tensorError(header, error);
  }
}

function toNumber(value: Int64): number {
  if (typeof value !== "object") return Number(value);
  // The first case keeps small values as small integers, which make faster shapes.
  if (value.high === 0 && value.low >= 0) return value.low;
  return (value.unsigned ? value.high >>> 0 : value.high) * 2 ** 32 + (value.low >>> 0);
}

/** A number where that is exact. */
function toInteger(value: Long): number | bigint {
  const number = toNumber(value);
  return Number.isSafeInteger(number) ? number : BigInt(String(value));
}
