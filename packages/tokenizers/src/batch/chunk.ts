import type { Sequence, TextToTokens } from "../pipeline/text-to-tokens.js";
import type { TokenDetails } from "../pipeline/token-sinks.js";
import type { OffsetUnit } from "../text/text.js";

/** A share of a batch, in a form that can be sent to a thread. */
export interface Chunk {
  readonly sequences: readonly Sequence[];
  readonly splitsSpecial: boolean;
  /** Present if offsets are wanted. */
  readonly unit: OffsetUnit | undefined;
}

export interface EncodedChunk {
  /** The ids of all the sequences, end to end. */
  readonly ids: Uint32Array;
  /** Sequence `i` has `ids[bounds[i]..bounds[i + 1]]`. */
  readonly bounds: Int32Array;
  readonly details: readonly TokenDetails[];
}

export function encodeChunk(toTokens: TextToTokens, { sequences, splitsSpecial, unit }: Chunk): EncodedChunk {
  const details = unit
    ? sequences.map((sequence) => toTokens.withDetails(sequence, splitsSpecial, unit))
    : [];
  const tokens = toTokens.buffer();
  const bounds = new Int32Array(sequences.length + 1);
  for (let index = 0; index < sequences.length; index++) {
    if (unit) for (const id of details[index].ids) tokens.push(id, 0);
    else toTokens.append(sequences[index], splitsSpecial);
    bounds[index + 1] = tokens.length;
  }
  return {
    ids: tokens.ids.slice(0, tokens.length),
    bounds,
    details: details.map(({ places, texts }) => ({ places, texts })),
  };
}
