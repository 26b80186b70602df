import type { Fields, Json } from "../config/fields.js";
import type { WordCounts } from "./word-counts.js";

export interface Brief {
  /** The caller's `TrainOptions`. */
  readonly options: Fields;
  /** The `model` of the tokenizer to train. */
  readonly model: Fields;
  /** The tokens that take the first ids. */
  readonly reserved: readonly string[];
  readonly alphabet: readonly number[];
  readonly unkToken: string | undefined;
}

/** Yields how many steps of how many are done, and returns the learned fields of `model`. */
type Training = Generator<[done: number, total: number], Json>;

/** Checks the options at once, so that a mistake shows before the corpus is read. */
export type Trainer = (brief: Brief) => (words: WordCounts) => Training;

export function numbered(tokens: Iterable<string>): Json {
  return Object.fromEntries(Array.from(tokens, (token, id) => [token, id]));
}
