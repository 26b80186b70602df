import type { Fields } from "../config/fields.js";
import type { Text } from "../text/text.js";
import { ROOT, type Trie } from "../text/trie.js";
import { codePoints, countChars } from "../text/utf8.js";
import type { Model } from "./model.js";
import type { TokenBuffer } from "./token-buffer.js";
import { unknownId } from "./unknown-token.js";
import { NO_TOKEN, type Vocabulary } from "./vocabulary.js";

/** Takes the longest token again and again. A word that this leaves unfinished is unknown as a whole. */
export class WordPiece implements Model {
  readonly vocabulary: Vocabulary;
  readonly isRandom = false;
  readonly #trie: Trie;
  /** The node after the prefix, from which all tokens but a word's first are read. */
  readonly #continuation: number;
  readonly #maxChars: number;
  readonly #unknown: () => number;

  constructor(fields: Fields, vocabulary: Vocabulary) {
    const trie = vocabulary.trie();
    const prefix = codePoints(fields.string("continuing_subword_prefix", "##"));
    this.vocabulary = vocabulary;
    this.#trie = trie;
    this.#continuation = prefix.reduce((node, char) => trie.step(node, char), ROOT);
    this.#maxChars = fields.count("max_input_chars_per_word", 100);
    this.#unknown = unknownId(fields, vocabulary, "[UNK]");
  }

  encode({ bytes }: Text, start: number, end: number, tokens: TokenBuffer): void {
    const first = tokens.length;
    let at = start;
    if (end - start <= this.#maxChars || countChars(bytes, start, end) <= this.#maxChars) {
      for (let root = ROOT; at < end; root = this.#continuation) {
        const id = this.#trie.longest(root, bytes, at, end);
        if (id === NO_TOKEN) break;
        at = this.#trie.matchEnd;
        tokens.push(id, at);
      }
    }
    if (at === end) return;
    tokens.length = first;
    tokens.push(this.#unknown(), end);
  }
}
