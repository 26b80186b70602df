import { PollenError } from "@pollen-ml/core";
import { concatenate, formatShape, split, type Tensor } from "@pollen-ml/tensor-serialization";
import type { Tensors } from "../model.js";

/** Joins like-named tensors along the batch axis. */
export function mergeRows(parts: readonly Tensors[]): Tensors {
  const merged: Record<string, Tensor> = {};
  for (const name in parts[0]) merged[name] = concatenate(parts.map((part) => part[name]));
  return merged;
}

/** Gives each request of a batch its rows of every output, as views. */
export function splitRows(outputs: Tensors, rowCounts: readonly number[]): Tensors[] {
  const rows = rowCounts.reduce((sum, count) => sum + count, 0);
  const parts = rowCounts.map((): Record<string, Tensor> => ({}));
  for (const name in outputs) {
    const { shape } = outputs[name];
    if (shape[0] !== rows) {
      throw new PollenError(
        "INTERNAL",
        `output '${name}' has shape ${formatShape(shape)} for a batch of ${rows}`,
      );
    }
    split(outputs[name], rowCounts).forEach((tensor, index) => {
      parts[index][name] = tensor;
    });
  }
  return parts;
}
