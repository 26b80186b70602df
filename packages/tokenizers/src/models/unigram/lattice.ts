import { NO_NODE, ROOT, type Trie } from "../../text/trie.js";
import { charAt, charSize } from "../../text/utf8.js";

export const UNKNOWN = -1;

export interface Scored {
  readonly trie: Trie;
  readonly scores: Float64Array;
  readonly unknownScore: number;
}

/** For each position, the token that ends there on a chosen path: where it starts, and its id or `UNKNOWN`. */
export interface Path {
  readonly starts: Int32Array;
  readonly ids: Int32Array;
}

/** Visits every token that occurs in a word, by start and then by length. */
export function forEachToken(
  { trie, scores, unknownScore }: Scored,
  word: Uint8Array,
  visit: (from: number, to: number, id: number, score: number) => void,
): void {
  for (let from = 0; from < word.length; from += charSize(word[from])) {
    const next = from + charSize(word[from]);
    if (trie.value(trie.step(ROOT, charAt(word, from))) < 0) visit(from, next, UNKNOWN, unknownScore);
    for (let to = from, node = ROOT; node !== NO_NODE && to < word.length; ) {
      node = trie.step(node, charAt(word, to));
      to += charSize(word[to]);
      const id = trie.value(node);
      if (id >= 0) visit(from, to, id, scores[id]);
    }
  }
}
