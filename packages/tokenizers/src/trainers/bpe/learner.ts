import type { Words } from "../word-counts.js";
import { type Candidate, MergeQueue } from "./merge-queue.js";
import { NONE, PairCounts } from "./pair-counts.js";

export interface Spelling {
  readonly prefix: string;
  readonly suffix: string;
  readonly maxTokenLength: number;
}

// The fields of a place. Its neighbours are those in the same word, or `NONE`.
const SYMBOL = 0;
const PREVIOUS = 1;
const NEXT = 2;
const WORD = 3;
const PLACE_SIZE = 4;
const MERGED_AWAY = -1;

/** The words of a corpus as symbols, which it merges a pair at a time. */
export class MergeLearner {
  readonly tokens: string[] = [];
  readonly #ids = new Map<string, number>();
  /** By id, how many characters of a word the token covers. */
  readonly #lengths: number[] = [];
  readonly #spelling: Spelling;
  readonly #words: Words;
  /** A place for each character of the words. A symbol is at the place of its first character. */
  readonly #places: Int32Array;
  readonly #pairs = new PairCounts();
  readonly #queue = new MergeQueue(this.#pairs);

  /** Characters that are not among the first tokens are left out of the words. */
  constructor(words: Words, firstTokens: readonly string[], spelling: Spelling) {
    this.#words = words;
    this.#spelling = spelling;
    this.#places = new Int32Array(PLACE_SIZE * (words.chars.length + 1));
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
      this.#mergeAt(this.#pairs.links[link], best, id);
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
    const places = this.#places;
    const start = starts[word];
    for (let at = start, previous = NONE; at < starts[word + 1]; at++) {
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
      const place = PLACE_SIZE * (at + 1);
      places[place + SYMBOL] = id;
      places[place + PREVIOUS] = previous;
      places[place + WORD] = word;
      if (previous !== NONE) {
        places[previous + NEXT] = place;
        this.#pairs.add(places[previous + SYMBOL], id, counts[word], previous);
      }
      previous = place;
    }
  }

  /** Does nothing if another merge has taken either half since the place was listed. */
  #mergeAt(place: number, { left, right }: Candidate, id: number): void {
    const places = this.#places;
    const second = places[place + NEXT];
    if (places[place + SYMBOL] !== left || second === NONE || places[second + SYMBOL] !== right) return;
    const pairs = this.#pairs;
    const lengths = this.#lengths;
    const count = this.#words.counts[places[place + WORD]];
    const room = this.#spelling.maxTokenLength - lengths[id];
    const previous = places[place + PREVIOUS];
    const next = places[second + NEXT];
    places[place + SYMBOL] = id;
    places[place + NEXT] = next;
    places[second + SYMBOL] = MERGED_AWAY;
    if (previous !== NONE) {
      const before = places[previous + SYMBOL];
      pairs.subtract(before, left, count);
      if (lengths[before] < room) pairs.add(before, id, count, previous);
    }
    if (next !== NONE) {
      const after = places[next + SYMBOL];
      places[next + PREVIOUS] = place;
      pairs.subtract(right, after, count);
      if (lengths[after] < room) pairs.add(id, after, count, place);
    }
  }
}
