import type { Model, WordEncoder } from "../models/model.js";
import type { TokenBuffer } from "../models/token-buffer.js";
import { WordCache } from "../models/word-cache.js";
import { withRoom } from "../text/arrays.js";
import type { Pieces } from "../text/pieces.js";
import type { Text } from "../text/text.js";
import { fromBytes } from "../text/utf8.js";
import type { WordSink } from "./text-to-words.js";

/** What is known of a sequence's tokens besides their ids. */
export interface TokenDetails {
  /** For each token, a start, an end and the index of its word. */
  readonly places: Int32Array;
  /** By index, the tokens that do not read as the vocabulary has them. */
  readonly texts: ReadonlyMap<number, string>;
}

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
    this.cache.encodeIds(this.encoder.subdivide?.(words) ?? words, this.tokens);
  }
}

/** Collects ids with their offsets and words, from aligned text. */
export class DetailSink implements WordSink, TokenDetails {
  places: Int32Array;
  readonly texts = new Map<number, string>();
  /** The index of the next word. */
  word = 0;
  /** Zero while the caller has said what the words are. */
  wordStep = 1;
  readonly #ids: IdSink;
  readonly #verbatimId: number | undefined;

  constructor(ids: IdSink, model: Model, places: Int32Array) {
    this.#ids = ids;
    this.#verbatimId = model.verbatimId;
    this.places = places;
  }

  addedToken(id: number, text: Text, start: number, end: number): void {
    const { tokens } = this.#ids;
    this.texts.set(tokens.length, fromBytes(text.bytes, start, end));
    tokens.push(id, end);
    this.#place(text, start, end, tokens.length - 1);
    this.word += this.wordStep;
  }

  words(words: Pieces): void {
    const { encoder, cache, tokens } = this.#ids;
    const { text, bounds, count } = encoder.subdivide?.(words) ?? words;
    for (let part = 0, word = 0; part < count; part++) {
      const start = bounds[2 * part];
      const end = bounds[2 * part + 1];
      const first = tokens.length;
      cache.encodeWord(text, start, end, tokens);
      this.#place(text, start, end, first);
      if (end !== words.bounds[2 * word + 1]) continue;
      word++;
      this.word += this.wordStep;
    }
  }

  #place(text: Text, wordStart: number, wordEnd: number, first: number): void {
    const { ids, ends, length } = this.#ids.tokens;
    if (3 * length > this.places.length) this.places = withRoom(this.places, 3 * length);
    const { places } = this;
    for (let index = first, start = wordStart, end = wordStart; index < length; index++) {
      // Fallback bytes of an affix can run past the word.
      const next = Math.min(ends[index], wordEnd);
      if (next > end) {
        start = end;
        end = next;
      }
      places[3 * index] = text.from[start];
      places[3 * index + 1] = text.to[end - 1];
      places[3 * index + 2] = this.word;
      if (ids[index] === this.#verbatimId) this.texts.set(index, fromBytes(text.bytes, start, end));
    }
  }
}
