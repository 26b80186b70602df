/** Rows in the layout of ONNX Runtime's MatMulNBits: each block of `size` weights has a scale of its own. */
export interface QuantizedRows {
  readonly levels: Uint8Array;
  readonly scales: Float32Array;
  /** Two to a byte, each row starting on a new one. 8-bit blocks have none: their zero is at 128. */
  readonly zeroPoints?: Uint8Array;
}

export function quantizeTo8Bits(weights: Float32Array, size: number): QuantizedRows {
  const levels = new Uint8Array(weights.length);
  const scales = new Float32Array(weights.length / size);
  for (let block = 0, start = 0; block < scales.length; block++, start += size) {
    let reach = 0;
    for (let i = start; i < start + size; i++) reach = Math.max(reach, Math.abs(weights[i]));
    scales[block] = reach / 127;
    const perUnit = reach > 0 ? 127 / reach : 0;
    for (let i = start; i < start + size; i++) levels[i] = weights[i] * perUnit + 128.5;
  }
  return { levels, scales };
}

const TOP_LEVEL = 15;
/** How many steps to divide a block's range into. More than 15 clip its ends and resolve the rest better. */
const TRIED_STEPS = [14.4, 14.8, 15.2, 15.6, 16, 16.5];

/**
 * Tries several grids on each block, and keeps the one with the least squared error once its scale has been
 * fitted.
 */
export function quantizeTo4Bits(weights: Float32Array, size: number, columns: number): QuantizedRows {
  const rowBlocks = columns / size;
  const rowZeroBytes = Math.ceil(rowBlocks / 2);
  const levels = new Uint8Array(weights.length / 2);
  const scales = new Float32Array(weights.length / size);
  const zeroPoints = new Uint8Array((weights.length / columns) * rowZeroBytes);
  for (let block = 0, start = 0; block < scales.length; block++, start += size) {
    const place = block % rowBlocks;
    const { perUnit, zero, scale } = bestGrid(weights, start, size);
    scales[block] = scale;
    zeroPoints[((block - place) / rowBlocks) * rowZeroBytes + (place >> 1)] |= zero << (4 * (place & 1));
    for (let i = start; i < start + size; i += 2)
      levels[i >> 1] = levelOf(weights[i], perUnit, zero) | (levelOf(weights[i + 1], perUnit, zero) << 4);
  }
  return { levels, scales, zeroPoints };
}

function levelOf(weight: number, perUnit: number, zero: number): number {
  return Math.min(TOP_LEVEL, Math.max(0, (weight * perUnit + zero + 0.5) | 0));
}

function bestGrid(weights: Float32Array, start: number, size: number) {
  let lowest = 0;
  let highest = 0;
  for (let i = start; i < start + size; i++) {
    lowest = Math.min(lowest, weights[i]);
    highest = Math.max(highest, weights[i]);
  }
  const best = { perUnit: 0, zero: 0, scale: 0 };
  let mostExplained = 0;
  for (let tried = 0; highest > lowest && tried < TRIED_STEPS.length; tried++) {
    const perUnit = TRIED_STEPS[tried] / (highest - lowest);
    const zero = levelOf(-(lowest + highest) / 2, perUnit, TOP_LEVEL / 2);
    let product = 0;
    let square = 0;
    for (let i = start; i < start + size; i++) {
      const steps = levelOf(weights[i], perUnit, zero) - zero;
      product += steps * weights[i];
      square += steps * steps;
    }
    if (product * product > mostExplained * square) {
      mostExplained = (product * product) / square;
      best.perUnit = perUnit;
      best.zero = zero;
      best.scale = product / square;
    }
  }
  return best;
}
