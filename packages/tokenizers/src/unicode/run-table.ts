import { countUpTo } from "../text/arrays.js";
import { CHAR_COUNT, CharSet } from "./char-set.js";

/** A number for every code point. */
export class RunTable {
  readonly #starts: number[] = [];
  readonly #values: number[] = [];

  /** Reads base-36 numbers in pairs: how far a run starts after the one before it, and its value. */
  constructor(encoded: string) {
    const numbers = encoded.split(" ");
    for (let index = 0, start = 0; index < numbers.length; index += 2) {
      start += Number.parseInt(numbers[index], 36);
      this.#starts.push(start);
      this.#values.push(Number.parseInt(numbers[index + 1], 36));
    }
  }

  get(char: number): number {
    return this.#values[countUpTo(this.#starts, char) - 1];
  }

  where(test: (value: number) => boolean): CharSet {
    const edges: number[] = [];
    for (let run = 0; run < this.#starts.length; run++) {
      if (test(this.#values[run]) !== (edges.length % 2 === 1)) edges.push(this.#starts[run]);
    }
    if (edges.length % 2 === 1) edges.push(CHAR_COUNT);
    return new CharSet(edges);
  }
}
