import type { Text } from "../text/text.js";
import { charAt, charSize } from "../text/utf8.js";
import type { CharSet } from "../unicode/char-set.js";
import { Alphabet } from "./alphabet.js";
import { GAP, MATCH, type Pattern } from "./pattern.js";

/** Matches each character of a set on its own. */
export class CharPattern implements Pattern {
  readonly #classOf: Uint16Array;
  readonly #matching: number;

  constructor(set: CharSet) {
    const { classOf, members } = new Alphabet([set]);
    this.#classOf = classOf;
    this.#matching = members[0].indexOf(1);
  }

  divide({ bytes }: Text, start: number, end: number, cuts: Int32Array): number {
    const classOf = this.#classOf;
    const matching = this.#matching;
    let count = 0;
    let lastEnd = start;
    for (let at = start; at < end; ) {
      const next = at + charSize(bytes[at]);
      if (classOf[charAt(bytes, at)] === matching) {
        if (at > lastEnd) cuts[count++] = (at << 1) | GAP;
        cuts[count++] = (next << 1) | MATCH;
        lastEnd = next;
      }
      at = next;
    }
    if (end > lastEnd) cuts[count++] = (end << 1) | GAP;
    return count;
  }
}
