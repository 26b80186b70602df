import { fromBytes } from "../text/utf8.js";
import type { JsonCursor } from "./json-cursor.js";

const ZERO = 0x30;
const MINUS = 0x2d;
const POINT = 0x2e;
const LOWER_E = 0x65;
const POWERS_OF_TEN = Float64Array.from({ length: 309 }, (_, exponent) => Number(`1e${exponent}`));
const EXACT_DIGITS = 15;
const MAX_UINT64 = 2n ** 64n - 1n;

const isDigit = (byte: number) => byte >= ZERO && byte <= ZERO + 9;

export function readId(cursor: JsonCursor): number {
  if (!isDigit(cursor.peek())) throw cursor.error("a whole number from 0 up");
  const { bytes } = cursor;
  let id = 0;
  let at = cursor.at;
  for (; at < bytes.length && isDigit(bytes[at]); at++) id = 10 * id + bytes[at] - ZERO;
  cursor.at = at;
  return id;
}

/**
 * Reads a score as Hugging Face's JSON parser does: it rounds the digits to a double and then divides by a
 * power of ten. That is one bit off `JSON.parse` for a quarter of T5's scores, which decides ties.
 */
export function readScore(cursor: JsonCursor): number {
  const sign = cursor.take(MINUS) ? -1 : 1;
  if (!isDigit(cursor.peek())) throw cursor.error("a number");
  const { bytes, at: start } = cursor;
  let head = 0;
  let tail = 0;
  let digits = 0;
  let point = -1;
  let at = start;
  for (; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === POINT && point < 0) point = digits;
    else if (!isDigit(byte)) break;
    else if (digits++ < EXACT_DIGITS) head = 10 * head + byte - ZERO;
    else tail = 10 * tail + byte - ZERO;
  }
  if (digits > EXACT_DIGITS + 3 || (bytes[at] | 0x20) === LOWER_E) return sign * readLongScore(cursor);
  cursor.at = at;
  // Both products are exact, so the digits are rounded once, by the sum.
  const scale = POWERS_OF_TEN[Math.max(digits - EXACT_DIGITS, 0)];
  const high = Math.floor(head / 1e6);
  const significand = high * (1e6 * scale) + ((head - high * 1e6) * scale + tail);
  return (sign * significand) / POWERS_OF_TEN[point < 0 ? 0 : digits - point];
}

function readLongScore(cursor: JsonCursor): number {
  const text = fromBytes(cursor.bytes, cursor.at, cursor.at + 400);
  const [whole, integer, fraction = "", power = "0"] = /^(\d+)(?:\.(\d+))?(?:e([+-]?\d+))?/i.exec(
    text,
  ) as string[];
  let digits = (integer + fraction).replace(/^0+(?=.)/, "");
  let exponent = Number(power) - fraction.length;
  for (; BigInt(digits) > MAX_UINT64; exponent++) digits = digits.slice(0, -1);
  const significand = Number(digits);
  const score =
    exponent >= 0
      ? significand * POWERS_OF_TEN[exponent]
      : significand / (POWERS_OF_TEN[-exponent] ?? Infinity);
  if (!Number.isFinite(score)) throw cursor.error("a number that fits a double");
  cursor.at += whole.length;
  return score;
}
