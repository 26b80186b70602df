import { PollenError } from "@pollen-ml/core";

const REPLACEMENT = "\ufffd";

/**
 * Decodes ids as a model generates them. What a token adds depends on those before it, so each step decodes a
 * short window again and returns the part that is new.
 */
export class DecodeStream {
  readonly #decode: (ids: number[]) => string;
  /** The ids of the text returned last, and then those that have given none yet. */
  #ids: number[];
  #shownCount = 0;
  #shown = "";

  constructor(decode: (ids: number[]) => string, prompt: ArrayLike<number>) {
    this.#decode = decode;
    this.#ids = Array.from(prompt);
    this.#adoptPending();
  }

  /** The text that these ids add. It is empty while a character is incomplete. */
  step(ids: number | ArrayLike<number>): string {
    this.#adoptPending();
    const all = this.#ids.concat(typeof ids === "number" ? ids : Array.from(ids));
    const text = this.#decode(all);
    this.#ids = all;
    if (text.length <= this.#shown.length || text.endsWith(REPLACEMENT)) return "";
    if (!text.startsWith(this.#shown)) {
      throw new PollenError("FAILED_PRECONDITION", `id ${all.at(-1)} changes text that was already returned`);
    }
    return this.#advance(text);
  }

  /** Whatever is still held back, with U+FFFD for an unfinished character. Call it after the last id. */
  flush(): string {
    return this.#advance(this.#decode(this.#ids));
  }

  #adoptPending(): void {
    if (this.#shown !== "" || this.#ids.length === 0) return;
    const text = this.#decode(this.#ids);
    if (text.endsWith(REPLACEMENT)) return;
    this.#shown = text;
    this.#shownCount = this.#ids.length;
  }

  #advance(text: string): string {
    const added = text.slice(this.#shown.length);
    this.#ids = this.#ids.slice(this.#shownCount);
    this.#shownCount = this.#ids.length;
    this.#shown = this.#decode(this.#ids);
    return added;
  }
}
