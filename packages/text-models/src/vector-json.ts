const [MINUS, POINT, ZERO, COMMA] = Buffer.from("-.0,");
/** Enough to tell any two float32 values apart. */
const DIGITS = 9;
const LONGEST_NUMBER = 26;
const SMALLEST_PLAIN = 1e-6;

/**
 * A vector as a JSON list that reads back as the same float32 values. `JSON.stringify` would print each as
 * a double, with twice the digits and at several times the cost.
 */
export function vectorJson(vector: Float32Array): string {
  const bytes = Buffer.allocUnsafe(vector.length * LONGEST_NUMBER);
  let end = 0;
  for (let i = 0; i < vector.length; i++) {
    const size = Math.abs(vector[i]);
    if (i > 0) bytes[end++] = COMMA;
    if (size >= SMALLEST_PLAIN && size < 1) {
      if (vector[i] < 0) bytes[end++] = MINUS;
      end = writeFraction(bytes, end, size);
    } else {
      end += bytes.write(JSON.stringify(vector[i]), end, "latin1");
    }
  }
  return `[${bytes.toString("latin1", 0, end)}]`;
}

function writeFraction(bytes: Uint8Array, start: number, fraction: number): number {
  let end = start;
  bytes[end++] = ZERO;
  bytes[end++] = POINT;
  let scaled = fraction * 10 ** DIGITS;
  for (; scaled < 10 ** (DIGITS - 1); scaled *= 10) bytes[end++] = ZERO;
  // Dropping the tenth digit stays well within half a float32 step, and cannot carry.
  for (let digit = DIGITS - 1, rest = scaled | 0; digit >= 0; digit--) {
    const higher = (rest / 10) | 0;
    bytes[end + digit] = ZERO + rest - 10 * higher;
    rest = higher;
  }
  return end + DIGITS;
}
