import type { Pipeline } from "../pipeline/pipeline.js";
import type { Sequence } from "../pipeline/text-to-tokens.js";
import type { TokenDetails } from "../pipeline/token-sinks.js";
import type { Trim } from "../post-processors/post-processor.js";
import type { OffsetUnit } from "../text/text.js";
import { type Offsets, trimOffsets } from "./trim-offsets.js";

/** How a call reads its sequences. */
export interface Reading {
  readonly pipeline: Pipeline;
  readonly splitsSpecial: boolean;
  readonly unit: OffsetUnit;
}

/** The model's tokens for one input sequence. Only the ids are there at first; the rest is found on demand. */
export class EncodedSequence {
  readonly ids: Uint32Array;
  readonly #input: Sequence;
  readonly #reading: Reading;
  #known: TokenDetails | undefined;

  constructor(input: Sequence, reading: Reading, ids: Uint32Array, details?: TokenDetails) {
    this.ids = ids;
    this.#input = input;
    this.#reading = reading;
    this.#known = details;
  }

  token(index: number): string {
    const { vocabulary } = this.#reading.pipeline;
    const id = this.ids[index];
    const { texts } = this.#details();
    return (texts.size > 0 ? texts.get(index) : undefined) ?? (vocabulary.model.tokenOf(id) as string);
  }

  word(index: number): number {
    return this.#details().places[3 * index + 2];
  }

  /** Writes the offsets of the tokens from `start` to `end` into a list, from `at` on. */
  writeOffsets(start: number, end: number, trims: readonly Trim[], list: Offsets[], at: number): void {
    const { places } = this.#details();
    for (let index = start; index < end; index++) {
      list[at + index - start] = [places[3 * index] | 0, places[3 * index + 1] | 0];
    }
    for (const trim of trims) {
      for (let index = start; index < end; index++) {
        const text = typeof this.#input === "string" ? this.#input : this.#input[this.word(index)];
        const indexed = this.#reading.unit === "utf16" ? text : "";
        trimOffsets(list[at + index - start], this.token(index), index === start, trim, indexed);
      }
    }
  }

  #details(): TokenDetails {
    const { pipeline, splitsSpecial, unit } = this.#reading;
    this.#known ??= pipeline.toTokens.withDetails(this.#input, splitsSpecial, unit);
    return this.#known;
  }
}
