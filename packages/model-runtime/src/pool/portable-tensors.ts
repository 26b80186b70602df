import {
  ARRAY_TYPES,
  type DType,
  fromRaw,
  type Shape,
  Tensor,
  type TypedArray,
  toRaw,
} from "@pollen-ml/tensor-serialization";
import type { Tensors } from "../model.js";

/** A named tensor as it crosses between threads. A tuple clones faster than an object. BYTES are in raw form. */
export type PortableTensor = [name: string, dtype: DType, shape: Shape, data: TypedArray];

/** Below this, cloning a buffer is quicker than handing it over. */
const MIN_TRANSFER_BYTES = 4096;

/** Prepares tensors for `postMessage`. Those that are `disposable` move without a copy and become empty. */
export function toPortable(tensors: Tensors, transfer: ArrayBuffer[], disposable: boolean): PortableTensor[] {
  const portable: PortableTensor[] = [];
  for (const name in tensors) {
    const { dtype, shape, data } = tensors[name];
    if (Array.isArray(data) || dtype === "BYTES") {
      const raw = toRaw(tensors[name]);
      if (raw.length >= MIN_TRANSFER_BYTES) transfer.push(raw.buffer as ArrayBuffer);
      portable.push([name, dtype, shape, raw]);
      continue;
    }
    // Posting a view would clone the whole buffer behind it.
    const isWhole = data.buffer instanceof ArrayBuffer && data.byteLength === data.buffer.byteLength;
    const isLarge = data.byteLength >= MIN_TRANSFER_BYTES;
    const own = isWhole && (disposable || !isLarge) ? data : new ARRAY_TYPES[dtype](data as never);
    if (isLarge) transfer.push(own.buffer as ArrayBuffer);
    portable.push([name, dtype, shape, own]);
  }
  return portable;
}

export function fromPortable(portable: readonly PortableTensor[]): Tensors {
  const tensors: Record<string, Tensor> = {};
  for (const [name, dtype, shape, data] of portable)
    tensors[name] =
      dtype === "BYTES" ? fromRaw(dtype, shape, data as Uint8Array) : new Tensor(dtype, shape, data);
  return tensors;
}
