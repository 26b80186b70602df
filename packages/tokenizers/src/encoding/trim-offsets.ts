import type { Trim } from "../post-processors/post-processor.js";
import { WHITESPACE } from "../unicode/classes.js";

export type Offsets = [start: number, end: number];

const SPELLED_SPACE = 0x120;

function isSpace(unit: number): boolean {
  return unit === SPELLED_SPACE || ((unit <= 0x20 || unit >= 0x85) && WHITESPACE.has(unit));
}

/**
 * Narrows a token's offsets by one character for each space at its ends. If the offsets index a string, pass it
 * as `text`, so that a surrogate pair counts as one character.
 */
export function trimOffsets(
  offsets: Offsets,
  token: string,
  isFirst: boolean,
  trim: Trim,
  text: string,
): void {
  let leading = 0;
  while (leading < token.length && isSpace(token.charCodeAt(leading))) leading++;
  let trailing = 0;
  while (trailing < token.length && isSpace(token.charCodeAt(token.length - 1 - trailing))) trailing++;
  if (leading === 1 && trim.hasPrefixSpace && ((isFirst && trim.leads) || offsets[0] === 0)) leading = 0;

  const widthAt = (at: number) =>
    at >= 0 && at < text.length && (text.codePointAt(at) as number) > 0xffff ? 2 : 1;
  let [start, end] = offsets;
  for (; leading > 0 && start < end; leading--) start += widthAt(start);
  for (; trailing > 0; trailing--) end -= widthAt(end - 2);
  offsets[0] = start;
  if (end >= 0) offsets[1] = Math.max(end, start);
}
