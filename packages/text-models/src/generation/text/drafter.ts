const MAX_DRAFT_TOKENS = 15;
/** Shorter repeats are mostly chance. */
const MIN_MATCH = 3;
const MAX_MATCH = 32;
/** The most earlier places of a token that are compared, latest first. */
const MAX_PLACES = 256;
/** A drafted token adds to a step up to a fifth of its time, so it needs better odds than that of being kept. */
const WORTHWHILE_ODDS = 0.3;
const MEMORY = 0.95;

/**
 * Guesses the next tokens by finding where the text's end has occurred before. It keeps score of its guesses,
 * also those that were not sent, and drafts only as far as they tend to hold.
 */
export class Drafter {
  readonly #tokens: number[] = [];
  readonly #places = new Map<number, number[]>();
  /** Where the guess begins in the text, and how many tokens before it match. */
  #guess = { start: 0, matched: 0 };
  #hits = 1;
  #tries = 2;

  constructor(prompt: readonly number[]) {
    for (const token of prompt) this.#record(token);
  }

  add(token: number): void {
    const { start, matched } = this.#guess;
    if (matched >= MIN_MATCH) {
      this.#hits = this.#hits * MEMORY + Number(this.#tokens[start] === token);
      this.#tries = this.#tries * MEMORY + 1;
    }
    this.#guess = this.#longestRepeat(token);
    this.#record(token);
  }

  /** The fewest tokens that must be added before there can be a draft. */
  get tokensUntilDraft(): number {
    return Math.max(1, MIN_MATCH - this.#guess.matched);
  }

  propose(limit: number): number[] {
    const { start, matched } = this.#guess;
    if (matched < MIN_MATCH) return [];
    const worthwhile = Math.log(WORTHWHILE_ODDS) / Math.log(this.#hits / (this.#tries + 0.1));
    const length = Math.min(limit, MAX_DRAFT_TOKENS, 2 * matched, Math.floor(worthwhile));
    return this.#tokens.slice(start, start + length);
  }

  #record(token: number): void {
    const places = this.#places.get(token) ?? [];
    places.push(this.#tokens.push(token) - 1);
    this.#places.set(token, places);
  }

  #longestRepeat(token: number) {
    const tokens = this.#tokens;
    const best = { start: 0, matched: 0 };
    for (const place of this.#places.get(token)?.slice(-MAX_PLACES).reverse() ?? []) {
      let matched = 1;
      while (matched < MAX_MATCH && tokens[place - matched] === tokens[tokens.length - matched]) matched++;
      if (matched > best.matched) Object.assign(best, { start: place + 1, matched });
    }
    return best;
  }
}
