import {
  checkLimit,
  type ErrorCode,
  invalidArgument,
  type Limit,
  messageOf,
  PollenError,
} from "@pollen-ml/core";
import { type DType, fromRaw, isDType, type Shape, type Tensor } from "@pollen-ml/tensor-serialization";

export type Role = "input" | "output";

/** What both protocols say of a tensor apart from its elements. */
export interface TensorHeader {
  readonly role: Role;
  readonly name: string;
  readonly dtype: DType;
  readonly shape: Shape;
}

export const MAX_RANK: Limit = { name: "MAX_RANK", max: 64, unit: "dimensions" };

export function tensorHeader(role: Role, name: string, datatype: string, shape: Shape): TensorHeader {
  if (!isDType(datatype)) {
    throw invalidArgument(
      `${role} '${name}': expected a datatype such as FP32, INT64 or BYTES, got '${datatype}'`,
    );
  }
  if (shape.length > MAX_RANK.max) checkLimit(`${role} '${name}'`, shape.length, MAX_RANK);
  return { role, name, dtype: datatype, shape };
}

/** Puts the tensor's name in front of a problem, which is a message or a caught error. */
export function tensorError(
  { role, name }: Pick<TensorHeader, "role" | "name">,
  problem: unknown,
  code: ErrorCode = "INVALID_ARGUMENT",
): PollenError {
  return new PollenError(code, `${role} '${name}': ${messageOf(problem)}`);
}

export function readRaw(header: TensorHeader, bytes: Uint8Array): Tensor {
  try {
    return fromRaw(header.dtype, header.shape, bytes);
  } catch (error) {
    throw tensorError(header, error);
  }
}

export function addTensor(tensors: Record<string, Tensor>, header: TensorHeader, tensor: Tensor): void {
  if (Object.hasOwn(tensors, header.name)) throw tensorError(header, "expected once, got it twice");
  // Assigning this name would replace the record's prototype.
  if (header.name === "__proto__") throw tensorError(header, "this name is reserved");
  tensors[header.name] = tensor;
}
