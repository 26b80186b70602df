import { invalidArgument } from "@pollen-ml/core";
import { FLOAT16_INFINITY, narrow, widen } from "./float16-loops.js";

// Narrowing rounds to nearest, ties to even, as numpy and torch do. The constants are float32 bit patterns.
const MAGNITUDE = 0x7fffffff;
const INFINITY = 0x7f800000;

function bitsOf(values: Float32Array): Int32Array {
  return new Int32Array(values.buffer, values.byteOffset, values.length);
}

function checkRoom(source: ArrayLike<number>, target: ArrayLike<number>): void {
  if (target.length !== source.length) {
    throw invalidArgument(`the target must hold ${source.length} elements, not ${target.length}`);
  }
}

export function float32ToFloat16(
  values: Float32Array,
  target: Uint16Array = new Uint16Array(values.length),
): Uint16Array {
  checkRoom(values, target);
  narrow(values, target, FLOAT16_INFINITY);
  return target;
}

export function float16ToFloat32(
  halves: Uint16Array,
  target: Float32Array = new Float32Array(halves.length),
): Float32Array {
  checkRoom(halves, target);
  widen(halves, target);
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
