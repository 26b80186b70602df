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
    const [means, deviations] = [new Float32Array(rows), new Float32Array(rows)];
    for (let row = 0; row < rows; row++) {
      const { mean, squaredDeviations } = moments(values, row * width, width);
      means[row] = mean;
      deviations[row] = Math.max(Math.sqrt(squaredDeviations / (width || 1)), FLOAT32_EPSILON);
    }
    narrow(values, halves, FLOAT16_MAX, { width, means, deviations });
    buffer.set(bytesOf(means), halves.byteLength);
    buffer.set(bytesOf(deviations), halves.byteLength + means.byteLength);
    return buffer;
  },

  expand(buffer, shape) {
    const { rows, width } = rowsOf(shape);
    const count = checkBufferLength(buffer, shape, 2, rows * 8);
    const halves = elementsOf("FP16", buffer.subarray(0, count * 2));
    const statistics = elementsOf("FP32", buffer.subarray(count * 2));
    const values = new Float32Array(count);
    widen(halves, values, { width, means: statistics, deviations: statistics.subarray(rows) });
    return values;
  },
};
