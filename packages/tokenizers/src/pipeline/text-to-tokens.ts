import type { AddedVocabulary } from "../added-tokens/added-vocabulary.js";
import { lazy } from "../lazy.js";
import type { Model, WordEncoder } from "../models/model.js";
import { TokenBuffer } from "../models/token-buffer.js";
import { spellBytesStep } from "../pre-tokenizers/byte-level.js";
import { innerCopy } from "../text/copies.js";
import { KEPT_LENGTH } from "../text/scratch.js";
import type { OffsetUnit } from "../text/text.js";
import type { Stages } from "./stages.js";
import { TextToWords } from "./text-to-words.js";
import { DetailSink, IdSink, type TokenDetails } from "./token-sinks.js";

/** A text, or its words if the caller has split it already. */
export type Sequence = string | readonly string[];

interface Route {
  readonly toWords: TextToWords;
  readonly sink: IdSink;
}

/** Takes one sequence as far as the model's tokens. */
export class TextToTokens {
  /** Up to the model, with every step as the definition has it. */
  readonly toWords: () => TextToWords;
  readonly #model: Model;
  readonly #general: () => Route;
  /** The general route, or for byte-level BPE one that never spells the bytes. */
  readonly #fastest: () => Route;
  readonly #tokens = new TokenBuffer();
  #places: Uint32Array = new Uint32Array(1024);

  constructor(vocabulary: AddedVocabulary, { normalizers, preTokenizers, model }: Stages) {
    const route = (toWords: TextToWords, encoder: WordEncoder) => ({
      toWords,
      sink: new IdSink(encoder, model.isRandom, this.#tokens),
    });
    this.#model = model;
    this.toWords = lazy(() => new TextToWords(vocabulary, normalizers, preTokenizers));
    this.#general = lazy(() => route(this.toWords(), model));
    this.#fastest = lazy(() => {
      const encoder = preTokenizers.at(-1) === spellBytesStep ? model.forRawBytes?.() : undefined;
      if (!encoder) return this.#general();
      return route(new TextToWords(vocabulary, normalizers, preTokenizers.slice(0, -1)), encoder);
    });
  }

  /** An empty buffer to append to, valid until the next call. */
  buffer(): TokenBuffer {
    const tokens = this.#tokens;
    if (tokens.ids.length > 4 * KEPT_LENGTH) {
      this.#places = new Uint32Array(1024);
      tokens.shrink();
    }
    tokens.length = 0;
    return tokens;
  }

  /** Appends the sequence's ids to the buffer. */
  append(sequence: Sequence, splitsSpecial: boolean): void {
    const { toWords, sink } = this.#fastest();
    this.#tokens.endsAreLost = false;
    if (typeof sequence === "string") toWords.run(sequence, sink, splitsSpecial);
    else for (const word of sequence) toWords.run(word, sink, splitsSpecial);
  }

  withDetails(
    sequence: Sequence,
    splitsSpecial: boolean,
    unit: OffsetUnit,
  ): TokenDetails & { ids: Uint32Array } {
    let details = this.#collect(this.#fastest(), sequence, splitsSpecial, unit);
    if (this.#tokens.endsAreLost) details = this.#collect(this.#general(), sequence, splitsSpecial, unit);
    const { ids, length } = this.#tokens;
    this.#places = details.places;
    return {
      ids: innerCopy(ids, length),
      places: innerCopy(details.places, 3 * length),
      texts: details.texts,
    };
  }

  #collect(
    { toWords, sink }: Route,
    sequence: Sequence,
    splitsSpecial: boolean,
    unit: OffsetUnit,
  ): TokenDetails {
    this.buffer().endsAreLost = false;
    const details = new DetailSink(sink, this.#model, this.#places);
    if (typeof sequence === "string") toWords.run(sequence, details, splitsSpecial, unit);
    else {
      details.wordStep = 0;
      for (; details.word < sequence.length; details.word++)
        toWords.run(sequence[details.word], details, splitsSpecial, unit);
    }
    return details;
  }
}
