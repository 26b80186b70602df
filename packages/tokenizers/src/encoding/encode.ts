import type { Sequence } from "../pipeline/text-to-tokens.js";
import { countSpecialTokens } from "../post-processors/post-processor.js";
import { innerCopy, ownCopy } from "../text/copies.js";
import { EncodedSequence } from "./encoded-sequence.js";
import { Encoding } from "./encoding.js";
import { fillSlots, lengthOf, type Run } from "./layout.js";
import { type Input, type Settings, sequencesOf } from "./options.js";
import { paddedLength } from "./padding.js";
import { keptLengths } from "./truncation.js";

function encodeSequence(sequence: Sequence, settings: Settings): EncodedSequence {
  const { toTokens } = settings.pipeline;
  if (settings.findsDetails) {
    const details = toTokens.withDetails(sequence, settings.splitsSpecial, settings.unit);
    return new EncodedSequence(sequence, settings, details.ids, details);
  }
  const tokens = toTokens.buffer();
  toTokens.append(sequence, settings.splitsSpecial);
  return new EncodedSequence(sequence, settings, innerCopy(tokens.ids, tokens.length));
}

/** Truncates the sequences of one input and puts the special tokens around them. */
export function arrangeSequences(sequences: EncodedSequence[], settings: Settings): Run[] {
  const slots = settings.pipeline.slots(sequences.length === 2, settings.addsSpecial);
  return fillSlots(slots, sequences, settings.truncation);
}

export function encode(input: Input, settings: Settings): Encoding {
  const runs = arrangeSequences(
    sequencesOf(input).map((sequence) => encodeSequence(sequence, settings)),
    settings,
  );
  const { padding } = settings;
  const length = lengthOf(runs);
  const frame = { settings, paddedLength: padding ? paddedLength(padding, length) : 0, runsOf: () => runs };
  return new Encoding(frame, 0, length);
}

/** A single text without padding is written straight into the one array that is returned. */
export function encodeIds(input: Input, settings: Settings): Uint32Array {
  const { pipeline, truncation } = settings;
  if (typeof input !== "string" || settings.padding) return encode(input, settings).ids;
  const slots = pipeline.slots(false, settings.addsSpecial);
  const tokens = pipeline.toTokens.buffer();
  for (let slot = 0; slot < slots.length; slot++) {
    const { content } = slots[slot];
    if (typeof content !== "number") {
      for (let index = 0; index < content.ids.length; index++) tokens.push(content.ids[index], 0);
      continue;
    }
    const first = tokens.length;
    pipeline.toTokens.append(input, settings.splitsSpecial);
    if (!truncation) continue;
    const [kept] = keptLengths(truncation, countSpecialTokens(slots), [tokens.length - first]);
    if (truncation.direction === "left") tokens.ids.copyWithin(first, tokens.length - kept, tokens.length);
    tokens.length = first + kept;
  }
  return ownCopy(tokens.ids, tokens.length);
}
