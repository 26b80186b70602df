import { countAlphabet, type Words } from "../word-counts.js";
import { CorpusLattice } from "./corpus-lattice.js";
import { coverage, findSeeds, type Seeds } from "./seeds.js";

const DROPPED = -Infinity;
/** A piece that is expected less often than this is dropped, unless it is a character. */
const LEAST_COUNT = 0.5;

function digamma(value: number): number {
  let x = value;
  let sum = 0;
  for (; x < 7; x++) sum -= 1 / x;
  const square = 1 / (x * x);
  return sum + Math.log(x) - 0.5 / x - square * (1 / 12 - square * (1 / 120 - square / 252));
}

/** Candidate pieces with their log probabilities, which it estimates and prunes in turn. */
export class PieceLearner {
  /** The pieces that are left. */
  remaining: number[];
  readonly #words: Words;
  readonly #seeds: Seeds;
  readonly #lattice: CorpusLattice;
  readonly #scores: Float64Array;

  constructor(words: Words, maxLength: number) {
    this.#words = words;
    this.#seeds = findSeeds(words, maxLength);
    this.#lattice = new CorpusLattice(words, this.#seeds);
    const { seeds } = this.#seeds;
    const alphabet = countAlphabet(words);
    const weights = Float64Array.from(seeds, (seed, piece) =>
      seed.length === 1 ? (alphabet.get(words.chars[this.#startOf(piece)]) as number) : coverage(seed),
    );
    const total = weights.reduce((sum, weight) => sum + weight, 0);
    this.#scores = weights.map((weight) => Math.log(weight / total));
    this.remaining = seeds.map((_, piece) => piece);
  }

  /** One step of expectation and maximization. The digamma favours few pieces, as in SentencePiece. */
  estimate(): void {
    const expected = this.#lattice.expectedCounts(this.#scores);
    this.#keep(this.remaining.filter((piece) => expected[piece] >= LEAST_COUNT || this.#isChar(piece)));
    const ofAll = digamma(this.remaining.reduce((sum, piece) => sum + expected[piece], LEAST_COUNT));
    for (const piece of this.remaining)
      this.#scores[piece] = digamma(Math.max(expected[piece], LEAST_COUNT)) - ofAll;
  }

  /** Keeps the characters, and up to `size` in all of the pieces that the corpus would miss most. */
  prune(size: number): void {
    const used = this.#lattice.bestCounts(this.#scores);
    const total = used.reduce((sum, count) => sum + count, 0);
    const losses = new Float64Array(used.length);
    const candidates = this.remaining.filter((piece) => !this.#isChar(piece) && used[piece] > 0);
    for (const piece of candidates) {
      const start = this.#startOf(piece);
      const count = used[piece];
      // Without the piece, each use of it goes to the pieces of its next best spelling.
      const others = this.#lattice.bestPath(
        this.#scores,
        start,
        start + this.#seeds.seeds[piece].length,
        piece,
      );
      const otherTotal = total + count * (others.length - 1);
      const without = others.reduce((sum, other) => sum + Math.log((used[other] + count) / otherTotal), 0);
      losses[piece] = count * (Math.log(count / total) - without);
    }
    const chars = this.remaining.filter((piece) => this.#isChar(piece));
    candidates.sort((left, right) => losses[right] - losses[left] || left - right);
    this.#keep(chars.concat(candidates.slice(0, Math.max(0, size - chars.length))));
  }

  /** The remaining pieces with their scores, the most probable first. */
  scored(): [token: string, score: number][] {
    const ranked = this.remaining.toSorted(
      (left, right) => this.#scores[right] - this.#scores[left] || left - right,
    );
    return ranked.map((piece) => {
      const start = this.#startOf(piece);
      const chars = this.#words.chars.subarray(start, start + this.#seeds.seeds[piece].length);
      return [String.fromCodePoint(...chars), this.#scores[piece]];
    });
  }

  #keep(pieces: number[]): void {
    if (pieces.length === this.remaining.length) return;
    const kept = pieces.map((piece) => this.#scores[piece]);
    this.#scores.fill(DROPPED);
    for (const [index, piece] of pieces.entries()) this.#scores[piece] = kept[index];
    this.remaining = pieces;
    this.#lattice.thin(this.#scores);
  }

  #isChar(piece: number): boolean {
    return this.#seeds.seeds[piece].length === 1;
  }

  #startOf(piece: number): number {
    return this.#seeds.positions[this.#seeds.seeds[piece].first];
  }
}
