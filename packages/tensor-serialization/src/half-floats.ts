import { invalidArgument } from "@pollen-ml/core";

// Narrowing rounds to nearest, ties to even, as numpy and torch do. The constants are float32 bit patterns.
const MAGNITUDE = 0x7fffffff;
const INFINITY = 0x7f800000;
const FLOAT16_MIN_NORMAL = 0x38800000;
const FLOAT16_OVERFLOW = 0x477ff000;
const FLOAT16_UNDERFLOW = 0x33000000;
const EXPONENT_REBIAS = (127 - 15) << 23;

function bitsOf(values: Float32Array): Int32Array {
  return new Int32Array(values.buffer, values.byteOffset, values.length);
}

function checkRoom(source: ArrayLike<number>, target: ArrayLike<number>): void {
  if (target.length !== source.length) {
    throw invalidArgument(`the target must hold ${source.length} elements, not ${target.length}`);
  }
}

/** Zero, subnormal, infinite and NaN results, kept out of the hot loop. */
function float16Edge(magnitude: number): number {
  if (magnitude <= FLOAT16_UNDERFLOW) return 0;
  if (magnitude >= FLOAT16_OVERFLOW) return magnitude > INFINITY ? 0x7e00 : 0x7c00;
  const significand = (magnitude & 0x7fffff) | 0x800000;
  const shift = 126 - (magnitude >>> 23);
  return (significand + (1 << (shift - 1)) - 1 + ((significand >>> shift) & 1)) >>> shift;
}

export function float32ToFloat16(
  values: Float32Array,
  target: Uint16Array = new Uint16Array(values.length),
): Uint16Array {
  checkRoom(values, target);
  const bits = bitsOf(values);
  for (let i = 0; i < bits.length; i++) {
    const word = bits[i];
    const magnitude = word & MAGNITUDE;
    const half =
      magnitude >= FLOAT16_MIN_NORMAL && magnitude < FLOAT16_OVERFLOW
        ? (magnitude - EXPONENT_REBIAS + 0xfff + ((magnitude >> 13) & 1)) >> 13
        : float16Edge(magnitude);
    target[i] = ((word >> 16) & 0x8000) | half;
  }
  return target;
}

let float16Values: Float32Array | undefined;

function tabulateFloat16(): Float32Array {
  const table = new Float32Array(0x10000);
  for (let half = 0; half < 0x8000; half++) {
    const exponent = half >> 10;
    const fraction = half & 0x3ff;
    if (exponent === 0) table[half] = fraction * 2 ** -24;
    else if (exponent === 31) table[half] = fraction ? Number.NaN : Number.POSITIVE_INFINITY;
    else table[half] = (1024 + fraction) * (1 << exponent) * 2 ** -25;
    table[half | 0x8000] = -table[half];
  }
  return table;
}

export function float16ToFloat32(
  halves: Uint16Array,
  target: Float32Array = new Float32Array(halves.length),
): Float32Array {
  checkRoom(halves, target);
  float16Values ??= tabulateFloat16();
  const table = float16Values;
  for (let i = 0; i < halves.length; i++) target[i] = table[halves[i]];
  return target;
}

export function float32ToBfloat16(
  values: Float32Array,
  target: Uint16Array = new Uint16Array(values.length),
): Uint16Array {
  checkRoom(values, target);
  const bits = bitsOf(values);
  for (let i = 0; i < bits.length; i++) {
    const word = bits[i];
    target[i] = (word & MAGNITUDE) > INFINITY ? 0x7fc0 : (word + 0x7fff + ((word >> 16) & 1)) >> 16;
  }
  return target;
}

export function bfloat16ToFloat32(
  halves: Uint16Array,
  target: Float32Array = new Float32Array(halves.length),
): Float32Array {
  checkRoom(halves, target);
  const bits = bitsOf(target);
  for (let i = 0; i < halves.length; i++) bits[i] = halves[i] << 16;
  return target;
}

/**
 * Doubles as float32, taking the odd neighbour when inexact. Narrowing that to 16 bits equals one direct
 * rounding, whereas rounding to nearest twice can land on the wrong side of a tie.
 */
export function roundToOdd(values: ArrayLike<number>): Float32Array {
  const rounded = new Float32Array(values);
  const bits = bitsOf(rounded);
  for (let i = 0; i < bits.length; i++) {
    const excess = Math.abs(rounded[i]) - Math.abs(values[i]);
    if (excess > 0) bits[i] = (bits[i] - 1) | 1;
    else if (excess < 0) bits[i] |= 1;
  }
  return rounded;
}
