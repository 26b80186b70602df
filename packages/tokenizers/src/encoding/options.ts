import { invalidArgument } from "@pollen-ml/core";
import { Fields } from "../config/fields.js";
import type { Pipeline } from "../pipeline/pipeline.js";
import type { Sequence } from "../pipeline/text-to-tokens.js";
import type { OffsetUnit } from "../text/text.js";
import type { Reading } from "./encoded-sequence.js";
import { type Padding, type PaddingOptions, readPaddingOptions } from "./padding.js";
import { readTruncationOptions, type Truncation, type TruncationOptions } from "./truncation.js";

/** A text, a pair of texts, or words that the caller has split already. */
export type Input =
  | string
  | readonly [text: string, pair: string]
  | { readonly words: readonly string[]; readonly pairWords?: readonly string[] };

export interface EncodeOptions {
  /** Whether the post-processor adds tokens such as `[CLS]`. The default is true. */
  readonly addSpecialTokens?: boolean;
  /** Encodes the names of special tokens as ordinary text, as is right for text from strangers. */
  readonly encodeSpecialTokens?: boolean;
  /** Replaces the tokenizer's setting for this call. `null` turns it off. */
  readonly truncation?: TruncationOptions | null;
  readonly padding?: PaddingOptions | null;
  /** What offsets count; `utf16` by default. Naming a unit finds them along with the ids, which is quicker. */
  readonly offsets?: OffsetUnit;
}

/** The options of one call, with the tokenizer's settings filled in. */
export interface Settings extends Reading {
  readonly addsSpecial: boolean;
  readonly truncation: Truncation | null;
  readonly padding: Padding | null;
  /** Whether to find offsets along with the ids. A random model could not find the same tokens again. */
  readonly findsDetails: boolean;
}

const UNITS: readonly OffsetUnit[] = ["utf16", "codePoints", "bytes"];

export function truncationFrom(options: TruncationOptions | null): Truncation | null {
  return options === null ? null : readTruncationOptions(new Fields(options, "truncation"));
}

export function paddingFrom(
  options: PaddingOptions | null,
  pipeline: Pipeline,
  current: Padding | null,
): Padding | null {
  return options === null
    ? null
    : readPaddingOptions(new Fields(options, "padding"), pipeline.vocabulary, current);
}

export function resolveOptions(
  options: EncodeOptions,
  pipeline: Pipeline,
  defaults: Pick<Settings, "truncation" | "padding">,
): Settings {
  if (typeof options !== "object" || options === null)
    throw invalidArgument("options must be an object; pass a pair as [text, pair]");
  const { truncation, padding, offsets } = options;
  if (offsets !== undefined && !UNITS.includes(offsets))
    throw invalidArgument(`offsets must be one of ${UNITS.join(", ")}`);
  return {
    pipeline,
    addsSpecial: options.addSpecialTokens ?? true,
    splitsSpecial: options.encodeSpecialTokens ?? false,
    truncation: truncation === undefined ? defaults.truncation : truncationFrom(truncation),
    padding: padding === undefined ? defaults.padding : paddingFrom(padding, pipeline, defaults.padding),
    unit: offsets ?? "utf16",
    findsDetails: offsets !== undefined || pipeline.stages.model.isRandom,
  };
}

const isTexts = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((text) => typeof text === "string");

/** One sequence or two. Lists of words are copied, because offsets may be found after the call. */
export function sequencesOf(input: Input): Sequence[] {
  if (typeof input === "string") return [input];
  if (isTexts(input) && input.length === 2) return [...input];
  const { words, pairWords } = (input ?? {}) as { words?: unknown; pairWords?: unknown };
  if (isTexts(words) && pairWords === undefined) return [[...words]];
  if (isTexts(words) && isTexts(pairWords)) return [[...words], [...pairWords]];
  throw invalidArgument(
    "an input must be a string, a [text, pair] of strings, or { words, pairWords } of string lists",
  );
}
