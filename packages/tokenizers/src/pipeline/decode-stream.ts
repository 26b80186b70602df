import { PollenError } from "@pollen-ml/core";
import { type Ids, toNumbers } from "./ids.js";
import type { IdsToText } from "./ids-to-text.js";

const REPLACEMENT = "\ufffd";

/**
 * Decodes ids as a model generates them. What a token adds depends on those before it, so each step decodes a
 * short window again and returns the part that is new.
 */
export class DecodeStream {
  readonly #toText: IdsToText;
  readonly #skipsSpecial: boolean;
  /** The ids of the text returned last, and then those that have given none yet. */
  #ids: number[];
  #shownCount = 0;
  #shown = "";

  constructor(toText: IdsToText, skipsSpecial: boolean, prompt: Ids) {
    this.#toText = toText;
    this.#skipsSpecial = skipsSpecial;
    this.#ids = this.#kept(prompt);
    this.#adoptPending();
  }

  /** The text that these ids add. It is empty while a character is incomplete. */
  step(ids: number | bigint | Ids): string {
    this.#adoptPending();
    const all = this.#ids.concat(
      this.#kept(typeof ids === "number" || typeof ids === "bigint" ? [Number(ids)] : ids),
    );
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

  #decode(ids: number[]): string {
    return this.#toText.decode(ids, this.#skipsSpecial);
  }

  /** A run of padding would otherwise stay in the window, and be read again at every step. */
  #kept(ids: Ids): number[] {
    return Array.from(toNumbers(ids)).filter((id) => !this.#toText.leavesOut(id, this.#skipsSpecial));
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
