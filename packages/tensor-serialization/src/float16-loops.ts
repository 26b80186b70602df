// These are float32 bit patterns.
const MAGNITUDE = 0x7fffffff;
const INFINITY = 0x7f800000;
const MIN_NORMAL = 0x38800000;
const OVERFLOW = 0x477ff000;
const UNDERFLOW = 0x33000000;
/** Changes the exponent's bias from 127 to 15, and adds just under half of the last place that is kept. */
const REBIAS_AND_ROUND = 0xfff - ((127 - 15) << 23);

export const FLOAT16_INFINITY = 0x7c00;
export const FLOAT16_MAX = 0x7bff;

/** Float16 then holds each value's distance from the mean of its row, in that row's deviations. */
interface Rows {
  readonly width: number;
  readonly means: Float32Array;
  readonly deviations: Float32Array;
}

// Data passes through these a block at a time. V8 compiles their addresses and lengths into the loops, which
// halves the time, copies included.
const BLOCK = 2048;
const floats = new Float32Array(BLOCK);
const floatBits = new Int32Array(floats.buffer);
const halves = new Uint16Array(BLOCK);
const halfPairs = new Int32Array(halves.buffer);
/** The float32 bits of each float16, filled on first use. */
const widened = new Int32Array(0x10000);
const widenedFloats = new Float32Array(widened.buffer);

// It calls nothing, since even a rare call makes the loop around it keep its variables in memory.
const narrowOne = (word: number, overflow: number): number => {
  const magnitude = word & MAGNITUDE;
  let half = 0;
  if ((magnitude - MIN_NORMAL) >>> 0 < OVERFLOW - MIN_NORMAL) {
    half = (magnitude + REBIAS_AND_ROUND + ((magnitude >> 13) & 1)) >> 13;
  } else if (magnitude >= OVERFLOW) half = magnitude > INFINITY ? 0x7e00 : overflow;
  else if (magnitude > UNDERFLOW) {
    const significand = (magnitude & 0x7fffff) | 0x800000;
    const shift = 126 - (magnitude >> 23);
    half = (significand + (1 << (shift - 1)) - 1 + ((significand >> shift) & 1)) >> shift;
  }
  return ((word >> 16) & 0x8000) | half;
};

function narrowBlock(count: number, overflow: number): void {
  for (let i = 0; i < count; i += 2) {
    halfPairs[i >> 1] = narrowOne(floatBits[i], overflow) | (narrowOne(floatBits[i | 1], overflow) << 16);
  }
}

function widenBlock(count: number): void {
  for (let i = 0; i < count; i += 2) {
    const pair = halfPairs[i >> 1];
    floatBits[i] = widened[pair & 0xffff];
    floatBits[i | 1] = widened[pair >>> 16];
  }
}

// These two go four at a time, since the loop's own checks cost as much as the arithmetic.

function standardise(from: number, to: number, mean: number, deviation: number): void {
  const scale = 1 / deviation;
  let i = from;
  for (; i + 3 < to; i += 4) {
    floats[i] = (floats[i] - mean) * scale;
    floats[i + 1] = (floats[i + 1] - mean) * scale;
    floats[i + 2] = (floats[i + 2] - mean) * scale;
    floats[i + 3] = (floats[i + 3] - mean) * scale;
  }
  for (; i < to; i++) floats[i] = (floats[i] - mean) * scale;
}

function widenStandardised(from: number, to: number, mean: number, deviation: number): void {
  let i = from;
  for (; i + 3 < to; i += 4) {
    floats[i] = widenedFloats[halves[i]] * deviation + mean;
    floats[i + 1] = widenedFloats[halves[i + 1]] * deviation + mean;
    floats[i + 2] = widenedFloats[halves[i + 2]] * deviation + mean;
    floats[i + 3] = widenedFloats[halves[i + 3]] * deviation + mean;
  }
  for (; i < to; i++) floats[i] = widenedFloats[halves[i]] * deviation + mean;
}

/** The block begins at element `start` of the tensor, perhaps inside a row. */
function forEachRow(start: number, count: number, rows: Rows, work: typeof standardise): void {
  const { width, means, deviations } = rows;
  for (let from = 0, row = Math.floor(start / width); from < count; row++) {
    const to = Math.min(count, (row + 1) * width - start) | 0;
    work(from, to, means[row], deviations[row]);
    from = to;
  }
}

function tabulate(): void {
  const table = widenedFloats;
  for (let half = 0; half < 0x8000; half++) {
    const exponent = half >> 10;
    const fraction = half & 0x3ff;
    if (exponent === 0) table[half] = fraction * 2 ** -24;
    else if (exponent === 31) table[half] = fraction ? Number.NaN : Number.POSITIVE_INFINITY;
    else table[half] = (1024 + fraction) * (1 << exponent) * 2 ** -25;
    table[half | 0x8000] = -table[half];
  }
}

/** `overflow` is the float16 that a magnitude too large becomes. */
export function narrow(values: Float32Array, target: Uint16Array, overflow: number, rows?: Rows): void {
  for (let start = 0; start < values.length; start += BLOCK) {
    const count = Math.min(BLOCK, values.length - start);
    floats.set(values.subarray(start, start + count));
    if (rows) forEachRow(start, count, rows, standardise);
    narrowBlock(count, overflow);
    target.set(halves.subarray(0, count), start);
  }
}

export function widen(source: Uint16Array, target: Float32Array, rows?: Rows): void {
  if (widened[1] === 0) tabulate();
  for (let start = 0; start < source.length; start += BLOCK) {
    const count = Math.min(BLOCK, source.length - start);
    halves.set(source.subarray(start, start + count));
    if (rows) forEachRow(start, count, rows, widenStandardised);
    else widenBlock(count);
    target.set(floats.subarray(0, count), start);
  }
}
