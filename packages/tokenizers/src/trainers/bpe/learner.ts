import type { Words } from "../word-counts.js";
import { type Candidate, MergeQueue } from "./merge-queue.js";
import { NONE, PairCounts } from "./pair-counts.js";

export interface Spelling {
  readonly prefix: string;
  readonly suffix: string;
  readonly maxTokenLength: number;
}

/** The words of a corpus as symbols, which it merges a pair at a time. */
export class MergeLearner {
  readonly tokens: string[] = [];
  readonly #ids = new Map<string, number>();
  /** By id, how many characters of a word the token covers. */
  readonly #lengths: number[] = [];
  readonly #spelling: Spelling;
  readonly #words: Words;
  /** Word `i` is now `symbols[words.starts[i]..ends[i]]`. */
  readonly #symbols: Int32Array;
  readonly #ends: Int32Array;
  readonly #pairs = new PairCounts();
  readonly #queue = new MergeQueue(this.#pairs);

  /** Characters that are not among the first tokens are left out of the words. */
  constructor(words: Words, firstTokens: readonly string[], spelling: Spelling) {
    this.#words = words;
    this.#spelling = spelling;
    this.#symbols = new Int32Array(words.chars.length);
    this.#ends = new Int32Array(words.counts.length);
    for (const token of firstTokens) this.#idOf(token, 1);
    const known = new Map<number, number>();
    for (let word = 0; word < words.counts.length; word++) this.#spell(word, known);
  }

  /** Merges the best pair and returns its halves, unless no pair occurs often enough. */
  mergeNext(minFrequency: number): [string, string] | undefined {
    const best = this.#queue.next();
    if (!best || best.count < Math.max(minFrequency, 1)) return undefined;
    const { prefix } = this.#spelling;
    const left = this.tokens[best.left];
    const right = this.tokens[best.right];
    const token = left + (right.startsWith(prefix) ? right.slice(prefix.length) : right);
    const id = this.#idOf(token, this.#lengths[best.left] + this.#lengths[best.right]);
    for (let link = best.link; link !== NONE; link = this.#pairs.links[link + 1]) {
      this.#mergeIn(this.#pairs.links[link], best, id);
    }
    return [left, right];
  }

  #idOf(token: string, length: number): number {
    let id = this.#ids.get(token);
    if (id === undefined) {
      id = this.tokens.push(token) - 1;
      this.#ids.set(token, id);
    }
    this.#lengths[id] = length;
    return id;
  }

  #spell(word: number, known: Map<number, number>): void {
    const { chars, starts, counts } = this.#words;
    const symbols = this.#symbols;
    const start = starts[word];
    let end = start;
    for (let at = start; at < starts[word + 1]; at++) {
      const isFirst = at === start;
      const isLast = at + 1 === starts[word + 1];
      const key = 4 * chars[at] + (isFirst ? 2 : 0) + (isLast ? 1 : 0);
      let id = known.get(key);
      if (id === undefined) {
        const char = String.fromCodePoint(chars[at]);
        const token = (isFirst ? "" : this.#spelling.prefix) + char + (isLast ? this.#spelling.suffix : "");
        id = this.#ids.has(char) ? this.#idOf(token, 1) : -1;
        known.set(key, id);
      }
      if (id < 0) continue;
      if (end > start) this.#pairs.add(symbols[end - 1], id, counts[word], word);
      symbols[end++] = id;
    }
    this.#ends[word] = end;
  }

  #mergeIn(word: number, { left, right }: Candidate, id: number): void {
    const symbols = this.#symbols;
    const pairs = this.#pairs;
    const lengths = this.#lengths;
    const count = this.#words.counts[word];
    const room = this.#spelling.maxTokenLength - lengths[id];
    const start = this.#words.starts[word];
    const end = this.#ends[word];
    let written = start;
    for (let at = start; at < end; at++) {
      if (symbols[at] !== left || at + 1 === end || symbols[at + 1] !== right) {
        symbols[written++] = symbols[at];
        continue;
      }
      if (written > start) {
        const before = symbols[written - 1];
        pairs.subtract(before, left, count);
        if (lengths[before] < room) pairs.add(before, id, count, word);
      }
      if (++at + 1 < end) {
        const after = symbols[at + 1];
        pairs.subtract(right, after, count);
        if (lengths[after] < room) pairs.add(id, after, count, word);
      }
      symbols[written++] = id;
    }
    this.#ends[word] = written;
  }
}
