import type { Words } from "../word-counts.js";
import type { Seeds } from "./seeds.js";

/**
 * Every occurrence of every remaining piece in the distinct words, by where it ends. Those that end after
 * character `i` are `pieces[firsts[i]..firsts[i + 1]]`. It is built once, and only thinned afterwards.
 */
export class CorpusLattice {
  readonly #words: Words;
  readonly #lengths: Int32Array;
  readonly #firsts: Int32Array;
  readonly #pieces: Int32Array;
  /** For each occurrence, its share of the paths that reach its end. */
  readonly #shares: Float32Array;
  // By position in the word at hand.
  readonly #totals: Float64Array;
  readonly #chosen: Int32Array;

  constructor(words: Words, { positions, seeds }: Seeds) {
    const firsts = new Int32Array(words.chars.length + 2);
    for (const { length, first, last } of seeds) {
      for (let index = first; index < last; index++) firsts[positions[index] + length + 1]++;
    }
    for (let at = 1; at < firsts.length; at++) firsts[at] += firsts[at - 1];
    const pieces = new Int32Array(firsts[firsts.length - 1]);
    for (const [piece, { length, first, last }] of seeds.entries()) {
      for (let index = first; index < last; index++) pieces[firsts[positions[index] + length]++] = piece;
    }
    const longest = words.counts.reduce(
      (most, _, word) => Math.max(most, words.starts[word + 1] - words.starts[word]),
      0,
    );
    this.#words = words;
    this.#lengths = Int32Array.from(seeds, (seed) => seed.length);
    this.#firsts = firsts;
    this.#pieces = pieces;
    this.#shares = new Float32Array(pieces.length);
    this.#totals = new Float64Array(longest + 1);
    this.#chosen = new Int32Array(longest + 1);
  }

  /** Drops the pieces whose score is minus infinity. */
  thin(scores: Float64Array): void {
    const firsts = this.#firsts;
    const pieces = this.#pieces;
    for (let at = 0, read = 0, written = 0; at < this.#words.chars.length; at++) {
      for (; read < firsts[at + 1]; read++)
        if (scores[pieces[read]] !== -Infinity) pieces[written++] = pieces[read];
      firsts[at + 1] = written;
    }
  }

  /** How often each piece is used, over all the ways to cut the corpus, each weighted by its probability. */
  expectedCounts(scores: Float64Array): Float64Array {
    const { starts, counts } = this.#words;
    const expected = new Float64Array(scores.length);
    for (let word = 0; word < counts.length; word++) {
      this.#shareOut(scores, starts[word], starts[word + 1]);
      this.#flowBack(counts[word], starts[word], starts[word + 1], expected);
    }
    return expected;
  }

  /** How often each piece is used when every word is cut the best way. */
  bestCounts(scores: Float64Array): Float64Array {
    const { starts, counts } = this.#words;
    const used = new Float64Array(scores.length);
    for (let word = 0; word < counts.length; word++) {
      for (const piece of this.bestPath(scores, starts[word], starts[word + 1])) used[piece] += counts[word];
    }
    return used;
  }

  /** The best pieces for `chars[start..end]`, last first, without the piece `banned`. */
  bestPath(scores: Float64Array, start: number, end: number, banned = -1): number[] {
    const best = this.#totals;
    const lengths = this.#lengths;
    best[0] = 0;
    for (let to = 1; to <= end - start; to++) {
      best[to] = -Infinity;
      for (let index = this.#firsts[start + to - 1]; index < this.#firsts[start + to]; index++) {
        const piece = this.#pieces[index];
        if (lengths[piece] > to || piece === banned) continue;
        const score = best[to - lengths[piece]] + scores[piece];
        if (score <= best[to]) continue;
        best[to] = score;
        this.#chosen[to] = piece;
      }
    }
    const path: number[] = [];
    for (let to = end - start; to > 0; to -= lengths[this.#chosen[to]]) path.push(this.#chosen[to]);
    return path;
  }

  /** The forward pass, in logarithms so that no word is too long. */
  #shareOut(scores: Float64Array, start: number, end: number): void {
    const totals = this.#totals;
    const lengths = this.#lengths;
    const pieces = this.#pieces;
    const shares = this.#shares;
    totals[0] = 0;
    for (let to = 1; to <= end - start; to++) {
      const first = this.#firsts[start + to - 1];
      const last = this.#firsts[start + to];
      let highest = -Infinity;
      for (let index = first; index < last; index++) {
        const score = totals[to - lengths[pieces[index]]] + scores[pieces[index]];
        if (score > highest) highest = score;
      }
      let sum = 0;
      for (let index = first; index < last; index++) {
        const gap = totals[to - lengths[pieces[index]]] + scores[pieces[index]] - highest;
        shares[index] = gap === 0 ? 1 : Math.exp(gap);
        sum += shares[index];
      }
      for (let index = first; index < last; index++) shares[index] /= sum;
      totals[to] = highest + Math.log(sum);
    }
  }

  /** The backward pass: the word's count flows from its end, and divides by the shares at each position. */
  #flowBack(count: number, start: number, end: number, expected: Float64Array): void {
    const flows = this.#totals;
    for (let to = 0; to < end - start; to++) flows[to] = 0;
    flows[end - start] = count;
    for (let to = end - start; to > 0; to--) {
      for (let index = this.#firsts[start + to - 1]; index < this.#firsts[start + to]; index++) {
        const piece = this.#pieces[index];
        const flow = flows[to] * this.#shares[index];
        expected[piece] += flow;
        flows[to - this.#lengths[piece]] += flow;
      }
    }
  }
}
