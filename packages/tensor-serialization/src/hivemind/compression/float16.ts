import { invalidArgument } from "@pollen-ml/core";
import { bytesOf, elementsOf } from "../../bytes.js";
import { float16ToFloat32, float32ToFloat16 } from "../../half-floats.js";
import { elementCount, type Shape } from "../../tensor.js";
import { type Compressor, checkBufferLength, moments } from "./compressor.js";

const FLOAT16_INFINITY = 0x7c00;
const FLOAT32_EPSILON = 2 ** -23;

/** Whether any has the largest exponent. Adding one to that exponent carries into the sign, two halves at a time. */
function hasNonFinite(halves: Uint16Array): boolean {
  const pairs = new Int32Array(halves.buffer, halves.byteOffset, halves.length >> 1);
  let carries = (halves[halves.length - 1] & FLOAT16_INFINITY) + 0x400;
  for (let i = 0, count = pairs.length; i < count; i++) carries |= (pairs[i] & 0x7c007c00) + 0x04000400;
  return (carries & 0x80008000) !== 0;
}

/** Turns infinities into the largest finite value, which is the bit pattern just below. */
function clampInfinities(halves: Uint16Array): Uint16Array {
  if (!hasNonFinite(halves)) return halves;
  return halves.map((half) => ((half & 0x7fff) === FLOAT16_INFINITY ? half - 1 : half));
}

export const float16: Compressor = {
  compress: (values) => bytesOf(clampInfinities(float32ToFloat16(values))),
  expand(buffer, shape) {
    checkBufferLength(buffer, shape, 2);
    return float16ToFloat32(elementsOf("FP16", buffer));
  },
};

function rowsOf(shape: Shape): { rows: number; width: number } {
  if (shape.length === 0) throw invalidArgument("MEANSTD_16BIT needs at least one dimension");
  return { rows: elementCount(shape.slice(0, -1)), width: shape[shape.length - 1] };
}

function affine(
  source: Float32Array,
  target: Float32Array,
  before: number,
  scale: number,
  after: number,
): void {
  for (let i = 0, count = source.length; i < count; i++) target[i] = (source[i] + before) * scale + after;
}

/** Layout: each row standardised, as float16; then the rows' means and standard deviations, as float32. */
export const meanStd: Compressor = {
  compress(values, shape) {
    const { rows, width } = rowsOf(shape);
    const buffer = new Uint8Array(values.length * 2 + rows * 8);
    const halves = new Uint16Array(buffer.buffer, 0, values.length);
    const statistics = new Float32Array(rows * 2);
    const standardised = new Float32Array(rows > 0 ? width : 0);
    for (let row = 0, start = 0; row < rows; row++, start += width) {
      const source = values.subarray(start, start + width);
      const { mean, squaredDeviations } = moments(source);
      statistics[row] = mean;
      statistics[rows + row] = Math.max(Math.sqrt(squaredDeviations / (width || 1)), FLOAT32_EPSILON);
      // No value lies further than sqrt(width) deviations from the mean, so none overflows float16.
      affine(source, standardised, -statistics[row], 1 / statistics[rows + row], 0);
      float32ToFloat16(standardised, halves.subarray(start, start + width));
    }
    buffer.set(bytesOf(statistics), halves.byteLength);
    return buffer;
  },

  expand(buffer, shape) {
    const { rows, width } = rowsOf(shape);
    const count = checkBufferLength(buffer, shape, 2, rows * 8);
    const halves = elementsOf("FP16", buffer.subarray(0, count * 2));
    const statistics = elementsOf("FP32", buffer.subarray(count * 2));
    const values = new Float32Array(count);
    for (let row = 0, start = 0; row < rows; row++, start += width) {
      const target = values.subarray(start, start + width);
      float16ToFloat32(halves.subarray(start, start + width), target);
      affine(target, target, 0, statistics[rows + row], statistics[row]);
    }
    return values;
  },
};
