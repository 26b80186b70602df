import type { Text } from "../text/text.js";
import { charAt, charSize } from "../text/utf8.js";
import { type Automaton, DEAD, START } from "./automaton.js";
import {
  buildPairTable,
  CUT_BIAS,
  CUT_COUNT,
  CUT_MASK,
  FIRST_CUT_SHIFT,
  type PairTable,
  ROW_MASK,
  ROW_SHIFT,
  SECOND_CUT_SHIFT,
} from "./pair-table.js";
import { GAP, MATCH, type Pattern } from "./pattern.js";
import { CLASS_COLUMNS, CUT_SHIFT, CUTS, ScanTable, STOPS } from "./scan-table.js";

/** A search that runs this far past its last match is remembered, at one point in each stretch this long. */
const STRETCH_BITS = 6;
/** Fewer bytes than this are scanned one at a time. */
const LEAST_FOR_PAIRS = 16;

/** Divides a text with an automaton whose matches are never empty. */
export class Scanner implements Pattern {
  readonly #automaton: Automaton;
  readonly #table: ScanTable;
  #pairs: PairTable | false | undefined;
  /** By stretch, a state that is known to lead to no match. It keeps `\s+$` linear on a million spaces. */
  #deadEnds: Map<number, number> | undefined;
  // How far the text at hand has been scanned.
  #row = START;
  #count = 0;

  constructor(automaton: Automaton) {
    this.#automaton = automaton;
    this.#table = new ScanTable(automaton);
  }

  divide({ bytes, view }: Text, start: number, end: number, cuts: Int32Array): number {
    this.#row = START;
    this.#count = 0;
    this.#deadEnds = undefined;
    for (let at = start; ; ) {
      if (end - at >= LEAST_FOR_PAIRS) at = this.#scanPairs(view, at, end, cuts);
      at = this.#scanAscii(bytes, at, end, cuts);
      if (at < end && bytes[at] >= 0x80) {
        at = this.#scanOthers(bytes, at, end, cuts);
        if (at < end && bytes[at] < 0x80) continue;
      }
      const last = this.#table.actions[this.#row + this.#table.endColumn];
      if (at === end && last !== STOPS) {
        cuts[this.#count] = (end << 1) + (last >> CUT_SHIFT);
        return this.#count + (last & CUTS);
      }
      at = this.#backUp(bytes, this.#count === 0 ? start : cuts[this.#count - 1] >> 1, end, cuts);
    }
  }

  /** Takes four bytes of ASCII at a time. It always writes the cuts, and keeps them by counting them. */
  #scanPairs(view: DataView, start: number, end: number, cuts: Int32Array): number {
    this.#pairs ??= buildPairTable(this.#table, this.#automaton.alphabet.classOf);
    if (!this.#pairs) return start;
    const { columnOf, cells, width } = this.#pairs;
    let row = ((this.#row / this.#table.width) | 0) * width;
    let count = this.#count;
    let at = start;
    for (const last = end - 4; at <= last; at = (at + 4) | 0) {
      const four = view.getInt32(at, true);
      const low = cells[(row + columnOf[four & 0xffff]) | 0];
      const high = cells[(((low >> ROW_SHIFT) & ROW_MASK) + columnOf[four >>> 16]) | 0];
      if ((low | high) < 0) break;
      const base = ((at << 1) - CUT_BIAS) | 0;
      cuts[count] = base + ((low >> FIRST_CUT_SHIFT) & CUT_MASK);
      cuts[(count + 1) | 0] = base + ((low >> SECOND_CUT_SHIFT) & CUT_MASK);
      count = (count + (low & CUT_COUNT)) | 0;
      cuts[count] = base + 4 + ((high >> FIRST_CUT_SHIFT) & CUT_MASK);
      cuts[(count + 1) | 0] = base + 4 + ((high >> SECOND_CUT_SHIFT) & CUT_MASK);
      count = (count + (high & CUT_COUNT)) | 0;
      row = high >> ROW_SHIFT;
    }
    this.#row = ((row / width) | 0) * this.#table.width;
    this.#count = count;
    return at;
  }

  /** The same for one byte at a time. Returns where it stopped. */
  #scanAscii(bytes: Uint8Array, start: number, end: number, cuts: Int32Array): number {
    const { next, actions } = this.#table;
    let row = this.#row;
    let count = this.#count;
    let at = start;
    for (; at < end; at++) {
      const cell = (row + bytes[at]) | 0;
      const action = actions[cell];
      if (action === STOPS) break;
      cuts[count] = (at << 1) + (action >> CUT_SHIFT);
      count = (count + (action & CUTS)) | 0;
      row = next[cell];
    }
    this.#row = row;
    this.#count = count;
    return at;
  }

  /** The same for any characters, up to three bytes of ASCII: the spaces between words are not worth a return. */
  #scanOthers(bytes: Uint8Array, start: number, end: number, cuts: Int32Array): number {
    const { next, actions } = this.#table;
    const { classOf } = this.#automaton.alphabet;
    let row = this.#row;
    let count = this.#count;
    let at = start;
    for (; at < end; at += charSize(bytes[at])) {
      const byte = bytes[at];
      if ((byte | bytes[at + 1] | bytes[at + 2]) < 0x80) break;
      const cell = row + (byte < 0x80 ? byte : CLASS_COLUMNS + classOf[charAt(bytes, at)]);
      const action = actions[cell];
      if (action === STOPS) break;
      cuts[count] = (at << 1) + (action >> CUT_SHIFT);
      count += action & CUTS;
      row = next[cell];
    }
    this.#row = row;
    this.#count = count;
    return at;
  }

  /** Reads the part that begins at `start` again, this time remembering where matches end. */
  #backUp(bytes: Uint8Array, start: number, end: number, cuts: Int32Array): number {
    let at = start;
    let isInGap = this.#count > 0 && (cuts[this.#count - 1] & 1) === GAP;
    // The table would run into a known dead end again, so stay here while there is one ahead.
    do {
      const matchEnd = this.#matchEnd(bytes, at, end);
      if (matchEnd < 0 && isInGap) this.#count--;
      isInGap = matchEnd < 0;
      at = isInGap ? at + charSize(bytes[at]) : matchEnd;
      cuts[this.#count++] = (at << 1) | (isInGap ? GAP : MATCH);
    } while (at < end && this.#hasDeadEndAfter(at));
    this.#row = isInGap ? this.#table.inGap : START;
    if (isInGap) this.#count--;
    return at;
  }

  #hasDeadEndAfter(at: number): boolean {
    return this.#deadEnds?.has((at >> STRETCH_BITS) + 1) ?? false;
  }

  /** Where the match that begins at `start` ends, or -1. */
  #matchEnd(bytes: Uint8Array, start: number, end: number): number {
    const { next, accepts, alphabet } = this.#automaton;
    let matchEnd = -1;
    let state = START;
    let stretch = start >> STRETCH_BITS;
    for (let at = start; at < end; at += charSize(bytes[at])) {
      if (at >> STRETCH_BITS !== stretch) {
        stretch = at >> STRETCH_BITS;
        if (this.#deadEnds?.get(stretch) === state) return matchEnd;
        // Were there a match further on, the next search would begin past this point and never ask.
        if (this.#deadEnds || at - Math.max(start, matchEnd) > 1 << STRETCH_BITS) {
          this.#deadEnds ??= new Map();
          this.#deadEnds.set(stretch, state);
        }
      }
      const cell = state + alphabet.classOf[charAt(bytes, at)];
      if (accepts[cell]) matchEnd = at;
      state = next[cell];
      if (state === DEAD) return matchEnd;
    }
    return accepts[state + alphabet.size] ? end : matchEnd;
  }
}
