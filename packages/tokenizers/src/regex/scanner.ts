import { charAt, charSize } from "../text/utf8.js";
import { type Automaton, DEAD, START } from "./automaton.js";
import { GAP, MATCH, type Pattern } from "./pattern.js";

// What the main loop does before a character. The low bit of a cut is its kind.
const CARRY_ON = 0;
const CUT = 2;
const BACK_UP = 4;

/** A search that runs this far past its last match is remembered, at one point in each stretch this long. */
const STRETCH_BITS = 6;

/**
 * Divides a text with an automaton whose matches are never empty. Where a match ends, the tables lead straight
 * into the next, so the main loop has no branch to mispredict between words. Only a match that ends before
 * the point where the automaton stopped is looked at again.
 */
export class Scanner implements Pattern {
  readonly #automaton: Automaton;
  readonly #next: Int32Array;
  readonly #actions: Uint8Array;
  /** An extra state, for characters that begin no match. */
  readonly #inGap: number;
  /** By stretch, a state that is known to lead to no match. It keeps `\s+$` linear on a million spaces. */
  #deadEnds: Map<number, number> | undefined;

  constructor(automaton: Automaton) {
    const { next, accepts, alphabet } = automaton;
    const width = alphabet.size + 1;
    this.#automaton = automaton;
    this.#inGap = next.length;
    this.#next = new Int32Array(next.length + width);
    this.#actions = new Uint8Array(next.length + width);
    for (let cell = 0; cell < this.#next.length; cell++) {
      const begun = next[START + (cell % width)];
      this.#next[cell] = begun === DEAD ? this.#inGap : begun;
      if (cell >= this.#inGap) this.#actions[cell] = begun === DEAD ? CARRY_ON : CUT | GAP;
      else if (next[cell] !== DEAD) this.#next[cell] = next[cell];
      else if (cell >= width) this.#actions[cell] = accepts[cell] ? CUT | MATCH : BACK_UP;
    }
  }

  divide(bytes: Uint8Array, start: number, end: number, cuts: Int32Array): number {
    const { classOf, size: endOfText } = this.#automaton.alphabet;
    const next = this.#next;
    const actions = this.#actions;
    let count = 0;
    let state = START;
    this.#deadEnds = undefined;
    for (let at = start; ; ) {
      while (at < end) {
        const byte = bytes[at];
        let cell = state;
        let size = 1;
        if (byte < 0x80) cell = (cell + classOf[byte]) | 0;
        else {
          cell = (cell + classOf[charAt(bytes, at)]) | 0;
          size = charSize(byte);
        }
        const action = actions[cell];
        if (action === BACK_UP) break;
        cuts[count] = (at << 1) | (action & 1);
        count = (count + (action >> 1)) | 0;
        state = next[cell];
        at = (at + size) | 0;
      }
      const partStart = count === 0 ? start : cuts[count - 1] >> 1;
      if (partStart === end) return count;
      if (at === end && (state === this.#inGap || actions[state + endOfText] === (CUT | MATCH))) {
        cuts[count] = (end << 1) | (state === this.#inGap ? GAP : MATCH);
        return count + 1;
      }
      // The main loop would read a known dead end again, so stay here while there is one ahead.
      at = partStart;
      do {
        const matchEnd = this.#matchEnd(bytes, at, end);
        if (matchEnd < 0 && count > 0 && (cuts[count - 1] & 1) === GAP) count--;
        at = matchEnd < 0 ? at + charSize(bytes[at]) : matchEnd;
        cuts[count++] = (at << 1) | (matchEnd < 0 ? GAP : MATCH);
      } while (at < end && this.#hasDeadEndAfter(at));
      state = (cuts[count - 1] & 1) === GAP ? this.#inGap : START;
      if (state !== START) count--;
    }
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
