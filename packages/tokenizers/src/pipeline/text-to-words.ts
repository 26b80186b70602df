import type { AddedVocabulary } from "../added-tokens/added-vocabulary.js";
import type { Matcher } from "../added-tokens/matcher.js";
import { type Normalizer, normalizeAll } from "../normalizers/normalizer.js";
import type { PreTokenizer } from "../pre-tokenizers/pre-tokenizer.js";
import type { Pieces } from "../text/pieces.js";
import { scratch } from "../text/scratch.js";
import type { OffsetUnit, Text } from "../text/text.js";

/** Receives a text's added tokens and its words, in order. What it is given is valid only during the call. */
export interface WordSink {
  addedToken(id: number, text: Text, start: number, end: number): void;
  words(words: Pieces): void;
}

const NONE: readonly number[] = [];

/** Everything before the model: finds the added tokens, and normalizes and splits the text between them. */
export class TextToWords {
  readonly #inRawText: Matcher;
  readonly #inNormalizedText: Matcher;
  readonly #normalizers: readonly Normalizer[];
  readonly #preTokenizers: readonly PreTokenizer[];
  /** Set if ids depend on offsets, because a step has to find the start of a text that others may change. */
  readonly #leastUnit: OffsetUnit | undefined;

  constructor(
    vocabulary: AddedVocabulary,
    normalizers: readonly Normalizer[],
    preTokenizers: readonly PreTokenizer[],
  ) {
    this.#inRawText = vocabulary.matcher(false);
    this.#inNormalizedText = vocabulary.matcher(true);
    this.#normalizers = normalizers;
    this.#preTokenizers = preTokenizers;
    const needsOffsets = preTokenizers.some(
      (step, index) => step.findsTextStart && index + normalizers.length > 0,
    );
    this.#leastUnit = needsOffsets ? "bytes" : undefined;
  }

  /** With a `unit`, the sink's texts are aligned. With `splitsSpecial`, special tokens are ordinary text. */
  run(string: string, sink: WordSink, splitsSpecial: boolean, unit?: OffsetUnit): void {
    const inRawText = this.#inRawText;
    const inNormalizedText = this.#inNormalizedText;
    try {
      const text = scratch.text(false).load(string, unit ?? this.#leastUnit);
      const last = text.end;
      const found = inRawText.mayOccurIn(string) ? inRawText.findAll(text, splitsSpecial) : NONE;
      const mayHaveMore =
        this.#normalizers.length > 0 ? !inNormalizedText.isEmpty : inNormalizedText.mayOccurIn(string);
      for (let index = 0; ; index += 3) {
        text.end = index < found.length ? found[index + 1] : last;
        if (text.start < text.end) this.#normalize(text, sink, mayHaveMore, splitsSpecial);
        if (index === found.length) break;
        sink.addedToken(found[index], text, found[index + 1], found[index + 2]);
        text.start = found[index + 2];
      }
    } finally {
      scratch.release(string.length);
    }
  }

  #normalize(raw: Text, sink: WordSink, mayHaveTokens: boolean, splitsSpecial: boolean): void {
    const used = scratch.used;
    const text = normalizeAll(this.#normalizers, raw);
    const found = mayHaveTokens ? this.#inNormalizedText.findAll(text, splitsSpecial) : NONE;
    const last = text.end;
    for (let index = 0; ; index += 3) {
      text.end = index < found.length ? found[index + 1] : last;
      if (text.start < text.end) this.#split(text, sink);
      if (index === found.length) break;
      sink.addedToken(found[index], text, found[index + 1], found[index + 2]);
      text.start = found[index + 2];
    }
    scratch.used = used;
  }

  #split(text: Text, sink: WordSink): void {
    const used = scratch.used;
    let pieces = scratch.pieces(text).add(text.start, text.end);
    for (let step = 0; step < this.#preTokenizers.length; step++)
      pieces = this.#preTokenizers[step].split(pieces);
    sink.words(pieces);
    scratch.used = used;
  }
}
