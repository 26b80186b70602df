import { arrangeSequences } from "../encoding/encode.js";
import { EncodedSequence } from "../encoding/encoded-sequence.js";
import { Encoding } from "../encoding/encoding.js";
import { lengthOf, type Run } from "../encoding/layout.js";
import type { Settings } from "../encoding/options.js";
import { paddedLength } from "../encoding/padding.js";
import type { Sequence } from "../pipeline/text-to-tokens.js";
import type { EncodedChunk } from "./chunk.js";

/** Neighbouring inputs of a batch. Input `i` is `sequences[firsts[i]..firsts[i + 1]]`. */
export interface Share {
  readonly sequences: Sequence[];
  readonly firsts: number[];
}

/** An encoded share. It has no object for each input, as collecting those would cost more than encoding. */
export class Rows {
  /** Of each input, truncated but not padded. */
  readonly lengths: number[] = [];
  readonly #share: Share;
  readonly #encoded: EncodedChunk;
  readonly #settings: Settings;

  constructor(share: Share, encoded: EncodedChunk, settings: Settings) {
    this.#share = share;
    this.#encoded = encoded;
    this.#settings = settings;
    for (let row = 0; row + 1 < share.firsts.length; row++) this.lengths.push(this.#lengthOf(row));
  }

  runsOf(row: number): Run[] {
    const { sequences, firsts } = this.#share;
    const { ids, bounds, details } = this.#encoded;
    const own: EncodedSequence[] = [];
    for (let at = firsts[row]; at < firsts[row + 1]; at++) {
      own.push(
        new EncodedSequence(
          sequences[at],
          this.#settings,
          ids.subarray(bounds[at], bounds[at + 1]),
          details[at],
        ),
      );
    }
    return arrangeSequences(own, this.#settings);
  }

  #lengthOf(row: number): number {
    const { pipeline, addsSpecial, truncation } = this.#settings;
    const { bounds } = this.#encoded;
    const first = this.#share.firsts[row];
    const last = this.#share.firsts[row + 1];
    let special = 0;
    let placed = 0;
    for (const { content } of pipeline.slots(last - first === 2, addsSpecial)) {
      if (typeof content === "number") placed += bounds[first + content + 1] - bounds[first + content];
      else special += content.ids.length;
    }
    const fits = !truncation || special + bounds[last] - bounds[first] <= truncation.maxLength;
    return fits ? special + placed : lengthOf(this.runsOf(row));
  }
}

export function longestOf(batch: readonly Rows[]): number {
  let longest = 0;
  for (const { lengths } of batch) for (const length of lengths) longest = Math.max(longest, length);
  return longest;
}

export function toEncodings(batch: readonly Rows[], settings: Settings): Encoding[] {
  const padded = settings.padding ? paddedLength(settings.padding, longestOf(batch)) : 0;
  const encodings: Encoding[] = [];
  for (const rows of batch) {
    const { lengths } = rows;
    const frame = { settings, paddedLength: padded, runsOf: (row: number) => rows.runsOf(row) };
    for (let row = 0; row < lengths.length; row++) encodings.push(new Encoding(frame, row, lengths[row]));
  }
  return encodings;
}
