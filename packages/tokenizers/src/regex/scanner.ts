import { charAt, charSize } from "../text/utf8.js";
import { type Automaton, DEAD, START } from "./automaton.js";
import { GAP, MATCH, type Pattern } from "./pattern.js";
import { CLASS_COLUMNS, CUT_SHIFT, CUTS, ScanTable, STOPS } from "./scan-table.js";

/** A search that runs this far past its last match is remembered, at one point in each stretch this long. */
const STRETCH_BITS = 6;

/** Divides a text with an automaton whose matches are never empty. */
export class Scanner implements Pattern {
  readonly #automaton: Automaton;
  readonly #table: ScanTable;
  /** By stretch, a state that is known to lead to no match. It keeps `\s+$` linear on a million spaces. */
  #deadEnds: Map<number, number> | undefined;
  // How far the text at hand has been scanned.
  #row = START;
  #count = 0;

  constructor(automaton: Automaton) {
    this.#automaton = automaton;
    this.#table = new ScanTable(automaton);
  }

  divide(bytes: Uint8Array, start: number, end: number, cuts: Int32Array): number {
    this.#row = START;
    this.#count = 0;
    this.#deadEnds = undefined;
    for (let at = start; ; ) {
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

  /** Always writes the cut, and keeps it by counting it. Returns where it stopped. */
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
