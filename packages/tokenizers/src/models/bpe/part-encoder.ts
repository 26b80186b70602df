import { lazy } from "../../lazy.js";
import { scratch } from "../../text/scratch.js";
import type { Text } from "../../text/text.js";
import type { WordEncoder } from "../model.js";
import type { TokenBuffer } from "../token-buffer.js";
import { WordCache } from "../word-cache.js";
import type { Seams } from "./seams.js";

/** A word no longer than this is not worth cutting. */
const SHORT_WORD = 6;

/**
 * Encodes a new word of a script without spaces, where a word is a whole clause, from its parts between seams.
 * The parts have a cache of their own, as `ignore_merges` applies only to whole words.
 */
export class PartEncoder implements WordEncoder {
  readonly #seams: () => Seams | false;
  readonly #merger: WordEncoder;
  readonly #cache = lazy(() => new WordCache(this.#merger, true));
  /** Bytes to merge whole before the seams are worth finding, which spares that for the odd accent. */
  #patience: number;

  constructor(seams: () => Seams | false, mergeCount: number, merger: WordEncoder) {
    this.#seams = seams;
    this.#patience = mergeCount >> 1;
    this.#merger = merger;
  }

  encode(text: Text, start: number, end: number, tokens: TokenBuffer): void {
    const { bytes } = text;
    const mayHaveParts = end - start > SHORT_WORD && (bytes[end - 1] | bytes[(start + end) >> 1]) >= 0x80;
    if (mayHaveParts && this.#patience > 0) this.#patience -= end - start;
    const seams = mayHaveParts && this.#patience <= 0 && this.#seams();
    if (!seams) {
      this.#merger.encode(text, start, end, tokens);
      return;
    }
    const used = scratch.used;
    this.#cache().encodeWords(seams.divide(text, start, end), tokens, true);
    scratch.used = used;
  }
}
