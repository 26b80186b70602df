import { WHITESPACE } from "../unicode/classes.js";
import { charAt, charBefore, charSize } from "./utf8.js";

/** The first position from `start` that holds no whitespace. */
export function skipWhitespace(bytes: Uint8Array, start: number, end: number): number {
  let at = start;
  while (at < end && WHITESPACE.has(charAt(bytes, at))) at += charSize(bytes[at]);
  return at;
}

/** Where the whitespace that ends at `end` begins. */
export function skipWhitespaceBack(bytes: Uint8Array, start: number, end: number): number {
  let at = end;
  while (at > start && WHITESPACE.has(charAt(bytes, charBefore(bytes, at)))) at = charBefore(bytes, at);
  return at;
}
