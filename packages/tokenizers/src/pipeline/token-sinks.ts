import type { Model, WordEncoder } from "../models/model.js";
import type { TokenBuffer } from "../models/token-buffer.js";
import { NO_TOKEN } from "../models/vocabulary.js";
import { WordCache } from "../models/word-cache.js";
import { withRoom } from "../text/arrays.js";
import type { Pieces } from "../text/pieces.js";
import { scratch } from "../text/scratch.js";
import type { Text } from "../text/text.js";
import { fromBytes } from "../text/utf8.js";
import type { WordSink } from "./text-to-words.js";

/** What is known of a sequence's tokens besides their ids. */
export interface TokenDetails {
  /** For each token, a start, an end and the index of its word. */
  readonly places: Uint32Array;
  /** By index, the tokens that do not read as the vocabulary has them. */
  readonly texts: ReadonlyMap<number, string>;
}

const NO_TEXTS = new Map<number, string>();

/** Collects ids and nothing else. */
export class IdSink implements WordSink {
  readonly encoder: WordEncoder;
  readonly cache: WordCache;
  readonly tokens: TokenBuffer;

  constructor(encoder: WordEncoder, isRandom: boolean, tokens: TokenBuffer) {
    this.encoder = encoder;
    this.cache = new WordCache(encoder, !isRandom);
    this.tokens = tokens;
  }

  addedToken(id: number): void {
    this.tokens.push(id, 0);
  }

  words(words: Pieces): void {
    this.cache.encodeWords(this.encoder.subdivide?.(words) ?? words, this.tokens, false);
  }
}

/** Collects ids with their offsets and words, from aligned text. */
export class DetailSink implements WordSink, TokenDetails {
  places: Uint32Array;
  texts = NO_TEXTS;
  /** The index of the next word. */
  word = 0;
  /** Zero while the caller has said what the words are. */
  wordStep = 1;
  readonly #ids: IdSink;
  readonly #verbatimId: number;

  constructor(ids: IdSink, model: Model, places: Uint32Array) {
    this.#ids = ids;
    this.#verbatimId = model.verbatimId ?? NO_TOKEN;
    this.places = places;
  }

  addedToken(id: number, text: Text, start: number, end: number): void {
    const { tokens } = this.#ids;
    const index = tokens.length;
    tokens.push(id, end);
    this.places = withRoom(this.places, 3 * tokens.length);
    this.places.set([text.from[start], text.to[end - 1], this.word], 3 * index);
    this.#keepText(index, text, start, end);
    this.word += this.wordStep;
  }

  words(words: Pieces): void {
    const { encoder, cache, tokens } = this.#ids;
    const parts = encoder.subdivide?.(words) ?? words;
    const first = tokens.length;
    const totals = scratch.cuts(parts.count);
    cache.encodeWords(parts, tokens, true, totals);
    this.places = withRoom(this.places, 3 * tokens.length);
    this.#place(parts, words.bounds, totals, first);
  }

  #place({ text, bounds, count }: Pieces, wordBounds: Int32Array, totals: Int32Array, first: number): void {
    const { ids, ends } = this.#ids.tokens;
    const { from, to } = text;
    const { places, wordStep, word: firstWord } = this;
    const verbatimId = this.#verbatimId;
    let word = 0;
    for (let part = 0, index = first; part < count; part++) {
      const partEnd = bounds[2 * part + 1];
      for (let start = bounds[2 * part], end = start; index < totals[part]; index++) {
        // Fallback bytes of an affix can run past the word.
        const next = Math.min(ends[index], partEnd);
        if (next > end) {
          start = end;
          end = next;
        }
        places[3 * index] = from[start];
        places[3 * index + 1] = to[end - 1];
        places[3 * index + 2] = firstWord + word * wordStep;
        if (ids[index] === verbatimId) this.#keepText(index, text, start, end);
      }
      // Adds one if the part ends its word, without a branch.
      word += (wordBounds[2 * word + 1] - partEnd - 1) >>> 31;
    }
    this.word += word * wordStep;
  }

  #keepText(index: number, text: Text, start: number, end: number): void {
    if (this.texts === NO_TEXTS) this.texts = new Map();
    this.texts.set(index, fromBytes(text.bytes, start, end));
  }
}
