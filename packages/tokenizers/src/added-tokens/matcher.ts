import { StringList } from "../text/string-list.js";
import type { Text } from "../text/text.js";
import { ROOT, Trie } from "../text/trie.js";
import { charAt, charBefore, toBytes } from "../text/utf8.js";
import { skipWhitespace, skipWhitespaceBack } from "../text/whitespace.js";
import { word } from "../unicode/classes.js";
import type { AddedToken } from "./added-token.js";

export interface Sought {
  readonly id: number;
  readonly token: AddedToken;
  /** The token's content, normalized if it is to be. */
  readonly text: string;
  readonly isSpecial: boolean;
}

/** Past this many, one pass of our own is quicker than a search by the runtime for each. */
const MAX_CLUES = 4;

/** Finds added tokens, leftmost first and then longest. */
export class Matcher {
  readonly #sought: readonly Sought[];
  readonly #trie: Trie;
  /** For each first byte, a bit for the low five bits of each second byte. */
  readonly #seconds = new Int32Array(256);
  /** Every token begins with one of these. */
  readonly #clues: string[];

  constructor(sought: readonly Sought[]) {
    this.#sought = sought;
    const clues = new Map<string, string>();
    const strings = new StringList();
    for (const { text } of sought) {
      const bytes = toBytes(text);
      strings.add(bytes, 0, bytes.length);
      this.#seconds[bytes[0]] |= bytes.length > 1 ? 1 << bytes[1] : -1;
      clues.set(text[0], commonPrefix(clues.get(text[0]) ?? text, text));
    }
    this.#trie = new Trie(strings, [...sought.keys()]);
    // A lone surrogate is read as U+FFFD, which a search of the string would miss.
    this.#clues = clues.size > MAX_CLUES ? [""] : [...clues.values()].map((clue) => clue.split("\ufffd")[0]);
  }

  get isEmpty(): boolean {
    return this.#sought.length === 0;
  }

  /** A quick test that rules out most strings. */
  mayOccurIn(string: string): boolean {
    for (let index = 0; index < this.#clues.length; index++)
      if (string.includes(this.#clues[index])) return true;
    return false;
  }

  /** Lists an id, a start and an end for each token. The range has any whitespace that the token takes in. */
  findAll({ bytes, start: first, end: last }: Text, skipsSpecial: boolean): number[] {
    const seconds = this.#seconds;
    const found: number[] = [];
    let taken = first;
    for (let at = first; at < last; at++) {
      if (((seconds[bytes[at]] >>> bytes[at + 1]) & 1) === 0) continue;
      const index = this.#trie.longest(ROOT, bytes, at, last);
      if (index < 0) continue;
      const { id, token, isSpecial } = this.#sought[index];
      let start = at;
      let end = this.#trie.matchEnd;
      // A match that is turned down is not searched again for a shorter token.
      at = end - 1;
      if (skipsSpecial && isSpecial) continue;
      if (token.singleWord && start > first && word().has(charAt(bytes, charBefore(bytes, start)))) continue;
      if (token.singleWord && end < last && word().has(charAt(bytes, end))) continue;
      if (token.lstrip) start = Math.max(taken, skipWhitespaceBack(bytes, taken, start));
      if (token.rstrip) end = skipWhitespace(bytes, Math.max(end, taken), last);
      if (start < end) found.push(id, start, end);
      taken = Math.max(start, end);
    }
    return found;
  }
}

function commonPrefix(left: string, right: string): string {
  let length = 0;
  while (length < left.length && left[length] === right[length]) length++;
  return left.slice(0, length);
}
