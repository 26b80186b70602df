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

/** Of the `count` values from `start` on. */
export function moments(
  values: Float32Array,
  start = 0,
  count = values.length,
): { mean: number; squaredDeviations: number } {
  // Measuring from the first element keeps a one-pass variance accurate when the mean is large.
  const origin = count > 0 ? values[start] : 0;
  const end = start + count;
  let sum = 0;
  let squares = 0;
  let i = start;
  // Four at a time, which shortens the chain of additions.
  for (; i + 3 < end; i += 4) {
    const a = values[i] - origin;
    const b = values[i + 1] - origin;
    const c = values[i + 2] - origin;
    const d = values[i + 3] - origin;
    sum += a + b + (c + d);
    squares += a * a + b * b + (c * c + d * d);
  }
  for (; i < end; i++) {
    sum += values[i] - origin;
    squares += (values[i] - origin) ** 2;
  }
  checkFinite(squares + origin);
  const shift = sum / Math.max(1, count);
  return { mean: origin + shift, squaredDeviations: Math.max(0, squares - shift * sum) };
}
