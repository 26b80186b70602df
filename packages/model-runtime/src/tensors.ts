import { type DataOf, type DType, Tensor } from "@pollen-ml/tensor-serialization";
import type { Tensors } from "./model.js";

export function byteLength(tensors: Tensors): number {
  let bytes = 0;
  for (const name in tensors) {
    const { data } = tensors[name];
    bytes += Array.isArray(data) ? data.reduce((sum, element) => sum + element.length, 0) : data.byteLength;
  }
  return bytes;
}

/** Equal for requests in which these inputs are absent alike or have the same shape past the batch axis. */
export function shapeKey(tensors: Tensors, inputs: readonly { readonly name: string }[]): string {
  let key = "";
  for (const { name } of inputs) {
    const shape = tensors[name]?.shape;
    key += shape ? ";" : "-";
    for (let axis = 1; shape && axis < shape.length; axis++) key += `${shape[axis]},`;
  }
  return key;
}

/** A tensor to keep. A view would keep its whole batch alive. */
export function copyOf({ dtype, shape, data }: Tensor): Tensor {
  const copy = Array.isArray(data)
    ? data.map((element) => new Uint8Array(element))
    : Uint8Array.prototype.slice.call(data);
  return new Tensor(dtype, shape, copy as DataOf[DType]);
}
