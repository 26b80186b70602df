import { invalidArgument } from "@pollen-ml/core";
import type { Tensors } from "@pollen-ml/model-runtime";
import { type DType, fromValues, type Tensor, toRaw } from "@pollen-ml/tensor-serialization";
import {
  expectList,
  expectObject,
  expectString,
  type JsonObject,
  MALFORMED,
  malformed,
  readParameters,
} from "./http-body.js";
import { stringifyElements } from "./json.js";
import type { RequestDraft, SharedSlice } from "./messages.js";
import { addSharedInput, isSize, sharedSlice } from "./parameters.js";
import {
  addTensor,
  MAX_RANK,
  type Role,
  readRaw,
  type TensorHeader,
  tensorError,
  tensorHeader,
} from "./tensors.js";

export function refuseHalfFloats(role: Role, name: string, dtype: DType): void {
  if (dtype === "FP16" || dtype === "BF16")
    throw tensorError({ role, name }, "FP16 and BF16 cannot travel as JSON; use binary data");
}

/** Reads the `inputs` or `outputs` of a body whose binary part starts at `offset`. Those in shared memory go to `request`. */
export function readTensors(
  role: Role,
  entries: readonly unknown[],
  body: Buffer,
  offset: number,
  request?: RequestDraft,
): Tensors {
  const tensors: Record<string, Tensor> = {};
  for (const item of entries) {
    const entry = expectObject(role, item);
    const parameters = readParameters(entry.parameters);
    const size = parameters?.binary_data_size;
    if (request && parameters?.shared_memory_region !== undefined) {
      const header = readHeader(role, entry);
      if (size !== undefined || entry.data !== undefined)
        throw tensorError(header, "expected either shared memory or data, got both");
      addSharedInput(request, header, sharedSlice(role, header.name, parameters) as SharedSlice);
      continue;
    }
    if ((size === undefined) === (entry.data === undefined)) {
      const problem = `expected either 'data' or the parameter 'binary_data_size', got ${size === undefined ? "neither" : "both"}`;
      throw tensorError({ role, name: String(entry.name ?? "") }, problem);
    }
    const header = readHeader(role, entry);
    if (size === undefined) {
      addTensor(tensors, header, readElements(header, entry.data));
      continue;
    }
    if (!isSize(size)) throw malformed(`binary_data_size of ${role} '${header.name}'`, "a byte count", size);
    if (size > body.length - offset) {
      throw tensorError(header, `expected ${size} bytes of binary data, got ${body.length - offset}`);
    }
    addTensor(tensors, header, readRaw(header, new Uint8Array(body.buffer, body.byteOffset + offset, size)));
    offset += size;
  }
  if (offset < body.length) {
    throw invalidArgument(
      `expected the body to end after the last ${role}, got ${body.length - offset} more bytes`,
    );
  }
  return tensors;
}

function entryStart(name: string, { dtype, shape }: Tensor): string {
  return `{"name":${JSON.stringify(name)},"datatype":"${dtype}","shape":[${shape.join(",")}]`;
}

/** The JSON entry of a tensor whose elements are in shared memory. */
export function writeSharedTensor(name: string, tensor: Tensor): string {
  return `${entryStart(name, tensor)}}`;
}

/** The JSON entry of a tensor. With a `binary` list, the elements go there instead of into the JSON. */
export function writeTensor(role: Role, name: string, tensor: Tensor, binary?: Uint8Array[]): string {
  const start = entryStart(name, tensor);
  if (binary) {
    const bytes = toRaw(tensor);
    binary.push(bytes);
    return `${start},"parameters":{"binary_data_size":${bytes.length}}}`;
  }
  refuseHalfFloats(role, name, tensor.dtype);
  try {
    return `${start},"data":${stringifyElements(tensor)}}`;
  } catch (error) {
    throw tensorError({ role, name }, error);
  }
}

function readHeader(role: Role, { name: givenName, datatype, shape }: JsonObject): TensorHeader {
  const name = expectString("a tensor's 'name'", givenName);
  if (typeof datatype !== "string") throw malformed(`'datatype' of ${role} '${name}'`, "a string", datatype);
  if (!Array.isArray(shape) || !shape.every(isSize)) {
    const got = Array.isArray(shape) ? shape.find((size) => !isSize(size)) : shape;
    throw malformed(`'shape' of ${role} '${name}'`, "a list of non-negative integers", got);
  }
  return tensorHeader(role, name, datatype, shape);
}

function readElements(header: TensorHeader, data: unknown): Tensor {
  refuseHalfFloats(header.role, header.name, header.dtype);
  try {
    const list = expectList("'data'", data);
    return fromValues(header.dtype, header.shape, Array.isArray(list[0]) ? flatten(list, [], 1) : list);
  } catch (error) {
    throw tensorError(header, error, header.dtype === "BYTES" ? "INVALID_ARGUMENT" : MALFORMED);
  }
}

/** Several times faster than `Array.prototype.flat`. Lists nested too deeply stay, and are refused as values. */
function flatten(list: readonly unknown[], flat: unknown[], depth: number): unknown[] {
  for (const item of list) {
    if (Array.isArray(item) && depth < MAX_RANK.max) flatten(item, flat, depth + 1);
    else flat.push(item);
  }
  return flat;
}
