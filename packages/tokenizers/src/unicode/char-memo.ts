import { CHAR_COUNT } from "./char-set.js";

/** Remembers a number from 0 to 65,534 for each code point that is asked about. */
export class CharMemo {
  readonly #known = new Uint16Array(CHAR_COUNT);
  readonly #compute: (char: number) => number;

  constructor(compute: (char: number) => number) {
    this.#compute = compute;
  }

  get(char: number): number {
    if (this.#known[char] === 0) this.#known[char] = this.#compute(char) + 1;
    return this.#known[char] - 1;
  }
}
