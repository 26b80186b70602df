import { elementCount, type Shape, Tensor, toValues } from "@pollen-ml/tensor-serialization";
import type { TensorPreview } from "../api.js";

const ROWS = 8;
const COLUMNS = 10;
const MAX_TEXT_BYTES = 16_384;

/** The first values of the first rows, where a row is the last dimension, by their row-major indices. */
export function cornerOf(shape: Shape): { size: Shape; indices: number[] } {
  const width = shape.at(-1) ?? 1;
  const [rows, columns] = [Math.min(ROWS, elementCount(shape.slice(0, -1))), Math.min(COLUMNS, width)];
  const indices = Array.from(
    { length: rows * columns },
    (_, cell) => Math.floor(cell / columns) * width + (cell % columns),
  );
  return { size: [rows, columns], indices };
}

export function formatCorner(corner: Tensor): string[][] {
  const isFloat = /FP|BF/.test(corner.dtype);
  const cells = Array.isArray(corner.data)
    ? corner.data.map(formatText)
    : toValues(corner).map((value) => String(isFloat ? Number((value as number).toPrecision(5)) : value));
  const [rows, columns] = corner.shape;
  return Array.from({ length: columns > 0 ? rows : 0 }, (_, row) =>
    cells.slice(row * columns, (row + 1) * columns),
  );
}

function formatText(bytes: Uint8Array): string {
  return (
    new TextDecoder().decode(bytes.subarray(0, MAX_TEXT_BYTES)) + (bytes.length > MAX_TEXT_BYTES ? "…" : "")
  );
}

/** What the page shows of a tensor that is in memory. */
export function previewTensor(name: string, { dtype, shape, data }: Tensor): TensorPreview {
  const { size, indices } = cornerOf(shape);
  const corner = data.slice(0, indices.length);
  for (const [cell, index] of indices.entries()) corner[cell] = data[index];
  return { name, dtype, shape: [...shape], rows: formatCorner(new Tensor(dtype, size, corner)) };
}
