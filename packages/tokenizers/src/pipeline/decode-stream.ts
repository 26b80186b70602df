import { PollenError } from "@pollen-ml/core";
import { type Ids, toNumbers } from "./ids.js";
import type { IdsToText } from "./ids-to-text.js";

const REPLACEMENT = "\ufffd";
/** After this many steps without text, most look only at the last ids. */
const PATIENT_STEPS = 64;
/** Enough ids for any one character. */
const TAIL = 4;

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
  #silentSteps = 0;
  /** The length at which a long window is next read whole, whatever its tail is. */
  #readAgainAt = 0;

  constructor(toText: IdsToText, skipsSpecial: boolean, prompt: Ids) {
    this.#toText = toText;
    this.#skipsSpecial = skipsSpecial;
    this.#ids = this.#kept(prompt);
    const text = this.#decode(this.#ids);
    if (text.endsWith(REPLACEMENT)) return;
    this.#shown = text;
    this.#shownCount = this.#ids.length;
  }

  /** The text that these ids add. It is empty while a character is incomplete. */
  step(ids: number | bigint | Ids): string {
    const all = this.#ids;
    for (const id of this.#kept(typeof ids === "number" || typeof ids === "bigint" ? [Number(ids)] : ids))
      all.push(id);
    // A long run of U+FFFD is held back, and reading all of it at every step would be quadratic.
    const isLong = ++this.#silentSteps > PATIENT_STEPS && all.length < this.#readAgainAt;
    if (isLong && this.#decode(all.slice(-TAIL)).endsWith(REPLACEMENT)) return "";
    this.#readAgainAt = 1.125 * all.length;
    const text = this.#decode(all);
    if (text === "" && this.#shown === "") this.#shownCount = all.length;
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
    const numbers = toNumbers(ids);
    const kept: number[] = [];
    for (let index = 0; index < numbers.length; index++) {
      if (!this.#toText.leavesOut(numbers[index], this.#skipsSpecial)) kept.push(numbers[index]);
    }
    return kept;
  }

  #advance(text: string): string {
    const added = text.slice(this.#shown.length);
    this.#ids = this.#ids.slice(this.#shownCount);
    this.#shownCount = this.#ids.length;
    this.#shown = this.#decode(this.#ids);
    this.#silentSteps = 0;
    return added;
  }
}
