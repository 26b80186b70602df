import type { Limit } from "@pollen-ml/core";

/** Positions in a text share a 32-bit integer with a flag. */
export const MAX_TEXT_BYTES: Limit = { name: "MAX_TEXT_BYTES", max: 2 ** 30 - 64, unit: "bytes" };
/** Tables are indexed by id, so one huge id would otherwise cost gigabytes. */
export const MAX_TOKEN_ID: Limit = { name: "MAX_TOKEN_ID", max: 2 ** 24, unit: "as an id" };
/** A merge's rank and position share one double. */
export const MAX_MERGES: Limit = { name: "MAX_MERGES", max: 2 ** 22, unit: "merges" };
export const MAX_PADDED_LENGTH: Limit = { name: "MAX_PADDED_LENGTH", max: 2 ** 24, unit: "tokens" };
export const MAX_NESTING: Limit = { name: "MAX_NESTING", max: 64, unit: "levels" };
export const MAX_PATTERN_STEPS: Limit = { name: "MAX_PATTERN_STEPS", max: 200_000, unit: "steps" };
/** Per attempt at a match, on top of a few for each byte. Oniguruma gives up at the same count. */
export const MAX_BACKTRACKS: Limit = { name: "MAX_BACKTRACKS", max: 10_000_000, unit: "backtracks" };
/** The largest published `tokenizer.json` files have about 35 MB. */
export const MAX_DOWNLOAD_BYTES: Limit = { name: "MAX_DOWNLOAD_BYTES", max: 2 ** 29, unit: "bytes" };
/** Of a file to train on, which is read a line at a time. */
export const MAX_LINE_LENGTH: Limit = { name: "MAX_LINE_LENGTH", max: 2 ** 27, unit: "characters" };
