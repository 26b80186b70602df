import { invalidArgument } from "@pollen-ml/core";
import { bytesOf, elementsOf } from "../../bytes.js";
import { FLOAT16_MAX, narrow, widen } from "../../float16-loops.js";
import { float16ToFloat32 } from "../../half-floats.js";
import { elementCount, type Shape } from "../../tensor.js";
import { type Compressor, checkBufferLength, moments } from "./compressor.js";

const FLOAT32_EPSILON = 2 ** -23;

export const float16: Compressor = {
  compress(values) {
    const halves = new Uint16Array(values.length);
    narrow(values, halves, FLOAT16_MAX);
    return bytesOf(halves);
  },
  expand(buffer, shape) {
    checkBufferLength(buffer, shape, 2);
    return float16ToFloat32(elementsOf("FP16", buffer));
  },
};

function rowsOf(shape: Shape): { rows: number; width: number } {
  if (shape.length === 0) throw invalidArgument("MEANSTD_16BIT needs at least one dimension");
  return { rows: elementCount(shape.slice(0, -1)), width: shape[shape.length - 1] };
}

/** Layout: each row standardised, as float16; then the rows' means and standard deviations, as float32. */
export const meanStd: Compressor = {
  compress(values, shape) {
    const { rows, width } = rowsOf(shape);
    const buffer = new Uint8Array(values.length * 2 + rows * 8);
    const halves = new Uint16Array(buffer.buffer, 0, values.length);
    const statistics = new Float32Array(rows * 2);
    for (let row = 0, start = 0; row < rows; row++, start += width) {
      const source = values.subarray(start, start + width);
      const { mean, squaredDeviations } = moments(source);
      statistics[row] = mean;
      statistics[rows + row] = Math.max(Math.sqrt(squaredDeviations / (width || 1)), FLOAT32_EPSILON);
      const spread = { mean: statistics[row], deviation: statistics[rows + row] };
      narrow(source, halves.subarray(start, start + width), FLOAT16_MAX, spread);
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
      const spread = { mean: statistics[row], deviation: statistics[rows + row] };
      widen(halves.subarray(start, start + width), values.subarray(start, start + width), spread);
    }
    return values;
  },
};
