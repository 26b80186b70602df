import { checkLimit } from "@pollen-ml/core";
import type { AddedVocabulary } from "../added-tokens/added-vocabulary.js";
import type { Fields, Json } from "../config/fields.js";
import { MAX_PADDED_LENGTH } from "../limits.js";
import { capitalize, DIRECTIONS, type Direction, readCapitalized } from "./direction.js";

export interface Padding {
  /** Without it, encodings are padded to the longest of their batch. */
  readonly length: number | undefined;
  readonly padToMultipleOf: number;
  readonly direction: Direction;
  readonly padId: number;
  readonly padTypeId: number;
  readonly padToken: string;
}

export type PaddingOptions = Partial<Padding>;

const USUAL_PAD_TOKENS = ["[PAD]", "<pad>", "<|pad|>", "<|padding|>"];

/** The pad token defaults to the tokenizer's current one, then to a usual one that the vocabulary has. */
export function readPaddingOptions(
  fields: Fields,
  vocabulary: AddedVocabulary,
  current: Padding | null,
): Padding {
  const usual = current?.padToken ?? USUAL_PAD_TOKENS.find((token) => vocabulary.idOf(token) !== undefined);
  const named = fields.has("padId") ? vocabulary.tokenOf(fields.id("padId")) : undefined;
  const padToken = fields.string("padToken", named ?? usual ?? USUAL_PAD_TOKENS[0]);
  const knownId = padToken === current?.padToken ? current.padId : vocabulary.idOf(padToken);
  return {
    length: fields.has("length") ? fields.count("length") : undefined,
    padToMultipleOf: fields.count("padToMultipleOf", 1),
    direction: fields.choice("direction", DIRECTIONS, current?.direction ?? "right"),
    padId: fields.id("padId", knownId ?? (fields.has("padToken") ? undefined : 0)),
    padTypeId: fields.id("padTypeId", current?.padTypeId ?? 0),
    padToken,
  };
}

export function readPaddingJson(fields: Fields): Padding {
  return {
    length: fields.json.strategy === "BatchLongest" ? undefined : fields.object("strategy").count("Fixed"),
    padToMultipleOf: fields.count("pad_to_multiple_of", 1),
    direction: readCapitalized(fields, "direction", DIRECTIONS),
    padId: fields.id("pad_id"),
    padTypeId: fields.id("pad_type_id"),
    padToken: fields.string("pad_token"),
  };
}

export function paddingJson(padding: Padding): Json {
  return {
    strategy: padding.length === undefined ? "BatchLongest" : { Fixed: padding.length },
    direction: capitalize(padding.direction),
    pad_to_multiple_of: padding.padToMultipleOf > 1 ? padding.padToMultipleOf : null,
    pad_id: padding.padId,
    pad_type_id: padding.padTypeId,
    pad_token: padding.padToken,
  };
}

/** The length to pad to. A longer encoding stays as it is. */
export function paddedLength({ length, padToMultipleOf }: Padding, longest: number): number {
  const multiple = padToMultipleOf || 1;
  const padded = Math.ceil((length ?? longest) / multiple) * multiple;
  checkLimit("the padded encoding", padded, MAX_PADDED_LENGTH);
  return padded;
}
