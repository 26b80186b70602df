import { lazy } from "../lazy.js";
import { charAt, charSize } from "../text/utf8.js";
import { CharMemo } from "./char-memo.js";
import { graphemeClass } from "./classes.js";
import { Grapheme } from "./grapheme-classes.js";

const CR = 13;
const LF = 10;
const classes = lazy(() => new CharMemo((char) => graphemeClass().get(char)));

/** Whether the character can share a grapheme with a neighbour of any kind, as marks do. */
export function attaches(char: number): boolean {
  const kind = classes().get(char);
  return kind >= Grapheme.extend || kind === Grapheme.prepend || char === CR;
}

function continuesSyllable(previous: number, next: number): boolean {
  const { hangulL, hangulV, hangulT, hangulLV, hangulLVT } = Grapheme;
  if (previous === hangulL) return next >= hangulL && next <= hangulLVT && next !== hangulT;
  if (previous === hangulV || previous === hangulLV) return next === hangulV || next === hangulT;
  return (previous === hangulT || previous === hangulLVT) && next === hangulT;
}

/** Where the extended grapheme cluster that begins at `start` ends, by UAX #29. */
export function graphemeEnd(bytes: Uint8Array, start: number, end: number): number {
  const classOf = classes();
  let previous = classOf.get(charAt(bytes, start));
  let at = start + charSize(bytes[start]);
  if (previous === Grapheme.control) return bytes[start] === CR && at < end && bytes[at] === LF ? at + 1 : at;

  // The last character that is not a mark, for as long as the marks after it let another join it.
  let base = previous;
  let linked = false;
  let flagComplete = false;
  for (; at < end; at += charSize(bytes[at])) {
    const next = classOf.get(charAt(bytes, at));
    if (next >= Grapheme.extend) {
      const ends = base === Grapheme.consonant ? next === Grapheme.nonJoiner : previous === Grapheme.joiner;
      if (ends || next === Grapheme.spacingMark) base = Grapheme.other;
      linked ||= next === Grapheme.linker;
    } else {
      const flag: boolean = next === Grapheme.regional && previous === next && !flagComplete;
      const conjunct = next === Grapheme.consonant && base === next && linked;
      const emoji = next === Grapheme.pictograph && base === next && previous === Grapheme.joiner;
      const prepended = previous === Grapheme.prepend && next !== Grapheme.control;
      if (!(flag || conjunct || emoji || prepended || continuesSyllable(previous, next))) break;
      base = next;
      linked = false;
      flagComplete = flag;
    }
    previous = next;
  }
  return at;
}
