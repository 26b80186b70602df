import { invalidArgument } from "@pollen-ml/core";
import type { TensorInfo, Tensors } from "@pollen-ml/model-runtime";
import type { Tensor } from "@pollen-ml/tensor-serialization";

/** Gives tensors the names of the same positions. */
export function named(infos: readonly TensorInfo[], tensors: readonly Tensor[]): Tensors {
  return Object.fromEntries(tensors.map((tensor, index) => [infos[index].name, tensor]));
}

/** The inverse of `named`. `kind` says what a missing tensor is. */
export function inOrder(infos: readonly TensorInfo[], tensors: Tensors, kind: string): Tensor[] {
  return infos.map(({ name }) => {
    if (Object.hasOwn(tensors, name)) return tensors[name];
    throw invalidArgument(`the ${kind} '${name}' is missing, got [${Object.keys(tensors)}]`);
  });
}
