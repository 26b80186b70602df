import type { TokenChance, TokenLogprobs } from "../contract.js";
import type { Language } from "./language.js";
import type { Chance, Prediction } from "./session.js";

export interface AnswerOptions {
  readonly prompt: readonly number[];
  readonly stops: readonly string[];
  readonly ignoresEnd: boolean;
  readonly hasLogprobs: boolean;
}

/** Enough of the prompt to tell whether the first token begins with a space. */
const CONTEXT_TOKENS = 4;

/** Turns tokens into text. What may yet become a stop string is held back. */
export class Answer {
  /** An end token or a stop string has come. */
  stopped = false;
  tokenCount = 0;
  readonly #language: Language;
  readonly #options: AnswerOptions;
  readonly #decoder;
  /** Not yet taken. */
  #text = "";
  /** Each with the place in `#text` where its token begins. */
  #logprobs: { start: number; entry: TokenLogprobs }[] = [];

  constructor(language: Language, options: AnswerOptions) {
    this.#language = language;
    this.#options = options;
    const prompt = options.prompt.slice(-CONTEXT_TOKENS);
    this.#decoder = language.tokenizer.decodeStream({ skipSpecialTokens: true, prompt });
  }

  add(prediction: Prediction): void {
    if (this.stopped) return;
    const { stops, ignoresEnd, hasLogprobs } = this.#options;
    this.tokenCount++;
    if (!ignoresEnd && this.#language.endTokens.has(prediction.token)) {
      this.#text += this.#decoder.flush();
      this.stopped = true;
      return;
    }
    const start = this.#text.length;
    if (hasLogprobs) {
      const top_logprobs = prediction.top.map((chance) => this.#describe(chance));
      this.#logprobs.push({ start, entry: { ...this.#describe(prediction), top_logprobs } });
    }
    this.#text += this.#decoder.step(prediction.token);
    const found = stops.map((stop) => this.#text.indexOf(stop, start - stop.length)).filter((at) => at >= 0);
    if (found.length === 0) return;
    this.#text = this.#text.slice(0, Math.min(...found));
    this.#logprobs = this.#logprobs.filter(({ start }) => start < this.#text.length);
    this.stopped = true;
  }

  /** What has become certain since the last call. With `isLast`, all that is left. */
  take(isLast: boolean): { text: string; logprobs: TokenLogprobs[] } {
    if (isLast && !this.stopped) this.#text += this.#decoder.flush();
    const length = this.#text.length - (isLast ? 0 : this.#undecidedLength());
    const text = this.#text.slice(0, length);
    const taken = this.#logprobs.filter(({ start }) => isLast || start < length);
    this.#text = this.#text.slice(length);
    this.#logprobs = this.#logprobs
      .slice(taken.length)
      .map(({ start, entry }) => ({ start: start - length, entry }));
    return { text, logprobs: taken.map(({ entry }) => entry) };
  }

  #undecidedLength(): number {
    let longest = 0;
    for (const stop of this.#options.stops) {
      for (let length = Math.min(stop.length - 1, this.#text.length); length > longest; length--)
        if (this.#text.endsWith(stop.slice(0, length))) longest = length;
    }
    return longest;
  }

  #describe({ token, logprob }: Chance): TokenChance {
    const bytes = Buffer.from(this.#language.tokenizer.tokenBytes(token) ?? []);
    return { token: bytes.toString(), logprob, bytes: [...bytes] };
  }
}
