import { invalidArgument } from "@pollen-ml/core";
import { elementCount, formatShape, type Shape } from "../../tensor.js";

/** One lossy format. All of them work on float32, whatever the tensor's own dtype. */
export interface Compressor {
  compress(values: Float32Array, shape: Shape): Uint8Array;
  /** Checks the buffer against the shape before it allocates. */
  expand(buffer: Uint8Array, shape: Shape): Float32Array;
}

/** Returns the number of elements. */
export function checkBufferLength(buffer: Uint8Array, shape: Shape, perElement: number, extra = 0): number {
  const count = elementCount(shape);
  const expected = count * perElement + extra;
  if (buffer.length !== expected) {
    throw invalidArgument(
      `a compressed tensor of shape ${formatShape(shape)} needs ${expected} bytes, got ${buffer.length}`,
    );
  }
  return count;
}

/** One NaN or infinity would spoil the statistics, and with them the finite elements. */
export function checkFinite(statistic: number): void {
  if (!Number.isFinite(statistic)) {
    throw invalidArgument("this compression cannot hold NaN or infinity; use NONE or FLOAT16");
  }
}

export function moments(values: Float32Array): { mean: number; squaredDeviations: number } {
  // Measuring from the first element keeps a one-pass variance accurate when the mean is large.
  const origin = values[0] ?? 0;
  let sum = 0;
  let squares = 0;
  // In pairs, which halves the chain of additions. The first element adds nothing, so an odd count skips it.
  for (let count = values.length, i = count & 1; i < count; i += 2) {
    const first = values[i] - origin;
    const second = values[i + 1] - origin;
    sum += first + second;
    squares += first * first + second * second;
  }
  checkFinite(squares + origin);
  const shift = sum / Math.max(1, values.length);
  return { mean: origin + shift, squaredDeviations: Math.max(0, squares - shift * sum) };
}
