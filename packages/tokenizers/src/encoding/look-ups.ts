import { countUpTo } from "../text/arrays.js";
import type { Offsets } from "./trim-offsets.js";

interface Lists {
  readonly offsets: readonly Offsets[];
  readonly wordIds: readonly (number | null)[];
  readonly sequenceIds: readonly (number | null)[];
}

/** Finds the tokens of one sequence of an encoding by word or by character, without a walk over them all. */
export class LookUps {
  readonly #offsets: readonly Offsets[];
  readonly #tokens: number[] = [];
  readonly #spans = new Map<number | null, Offsets>();
  // Offsets need not be in order, but these are: the furthest end up to each token, and the first start from it on.
  readonly #reaches: number[] = [];
  readonly #floors: number[];

  constructor({ offsets, wordIds, sequenceIds }: Lists, sequence: number) {
    this.#offsets = offsets;
    for (let token = 0, reach = 0; token < offsets.length; token++) {
      if (sequenceIds[token] !== sequence) continue;
      const span = this.#spans.get(wordIds[token]);
      if (span) span[1] = token + 1;
      else this.#spans.set(wordIds[token], [token, token + 1]);
      reach = Math.max(reach, offsets[token][1]);
      this.#reaches.push(reach);
      this.#tokens.push(token);
    }
    const floors = this.#tokens.map((token) => offsets[token][0]);
    for (let at = floors.length - 2; at >= 0; at--) floors[at] = Math.min(floors[at], floors[at + 1]);
    this.#floors = floors;
  }

  tokensOf(word: number): [start: number, end: number] | undefined {
    const span = this.#spans.get(word);
    return span && [span[0], span[1]];
  }

  /** The first token that covers the offset. */
  tokenAt(offset: number): number | undefined {
    for (let at = countUpTo(this.#reaches, offset); this.#floors[at] <= offset; at++) {
      const [start, end] = this.#offsets[this.#tokens[at]];
      if (start <= offset && offset < end) return this.#tokens[at];
    }
    return undefined;
  }
}
