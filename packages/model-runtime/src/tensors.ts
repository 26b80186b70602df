import { type DataOf, type DType, fromRaw, Tensor, toRaw } from "@pollen-ml/tensor-serialization";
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
export function copyOf(tensor: Tensor): Tensor {
  const { dtype, shape, data } = tensor;
  // One buffer for all the elements, since each buffer costs more than a short string does.
  if (Array.isArray(data)) return fromRaw(dtype, shape, toRaw(tensor));
  return new Tensor(dtype, shape, Uint8Array.prototype.slice.call(data) as DataOf[DType]);
}

const MAX_SCANNED_SPECS = 8;
const specsByName = new WeakMap<object, ReadonlyMap<string, unknown>>();

/** A model's input or output by name. Some models have thousands, so a long list is indexed once. */
export function specNamed<Spec extends { readonly name: string }>(
  specs: readonly Spec[],
  name: string,
): Spec | undefined {
  if (specs.length <= MAX_SCANNED_SPECS) return specs.find((spec) => spec.name === name);
  let index = specsByName.get(specs);
  if (!index) {
    index = new Map(specs.map((spec) => [spec.name, spec]));
    specsByName.set(specs, index);
  }
  return index.get(name) as Spec | undefined;
}
