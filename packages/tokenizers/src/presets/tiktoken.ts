import { invalidArgument } from "@pollen-ml/core";
import type { TokenizerJson } from "../config/types.js";
import type { DownloadOptions } from "../platform/platform.js";
import { GPT2_PATTERN } from "../pre-tokenizers/byte-level.js";
import { fromBase64 } from "../text/base64.js";
import { spellBytes } from "../text/byte-alphabet.js";
import { readLines, type Source } from "./source.js";

const CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const LEAD = String.raw`[^\r\n\p{L}\p{N}]?`;
const UPPER = String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`;
const LOWER = String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`;
const SPACES = String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`;

/** A rank file does not say how text is split, so these are the patterns of the usual ones. */
export const TIKTOKEN_PATTERNS = {
  /** Also p50k and GPT-2. */
  r50k: GPT2_PATTERN,
  /** Also Llama 3. */
  cl100k: String.raw`${CONTRACTION}|${LEAD}\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`,
  o200k: String.raw`${LEAD}${UPPER}*${LOWER}+${CONTRACTION}?|${LEAD}${UPPER}+${LOWER}*${CONTRACTION}?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`,
  qwen: String.raw`${CONTRACTION}|${LEAD}\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`,
} as const;

export interface TiktokenOptions extends DownloadOptions {
  /** One of `TIKTOKEN_PATTERNS`, or another in Oniguruma's syntax. */
  readonly pattern: string;
  /** From name to id. */
  readonly specialTokens?: Readonly<Record<string, number>>;
}

export async function tiktoken(source: Source, options: TiktokenOptions): Promise<TokenizerJson> {
  const { pattern, specialTokens = {} } = options ?? {};
  if (!pattern || Object.hasOwn(TIKTOKEN_PATTERNS, pattern)) {
    throw invalidArgument(
      "a rank file needs the pattern that splits its text, such as TIKTOKEN_PATTERNS.cl100k",
    );
  }
  const ranks = readRanks(await readLines(source, options));
  const byteLevel = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: false };
  const split = { type: "Split", pattern: { Regex: pattern }, behavior: "Isolated", invert: false };
  return {
    added_tokens: Object.keys(specialTokens).map((content) => ({ content, special: true })),
    pre_tokenizer: { type: "Sequence", pretokenizers: [split, byteLevel] },
    post_processor: byteLevel,
    decoder: byteLevel,
    // Special tokens go in the model's vocabulary, where their ids may leave gaps.
    model: {
      type: "BPE",
      ignore_merges: true,
      vocab: { ...Object.fromEntries(ranks), ...specialTokens },
      merges: mergesOf(ranks),
    },
  };
}

/** Each line has a token in base64 and its rank. */
function readRanks(lines: readonly string[]): Map<string, number> {
  const ranks = new Map<string, number>();
  for (const [index, line] of lines.entries()) {
    if (line.trim() === "") continue;
    const [, token, rank] =
      /^\s*((?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)=?\s+(\d+)\s*$/.exec(line) ?? [];
    if (!rank)
      throw invalidArgument(`line ${index + 1} of the rank file must be a token in base64 and a number`);
    ranks.set(spellBytes(fromBase64(token)), Number(rank));
  }
  return ranks;
}

/** tiktoken joins any two tokens that make a third, so every way to cut a token in two is a merge. */
function mergesOf(ranks: Map<string, number>): string[][] {
  const rankOf = (token: string) => ranks.get(token) as number;
  const tokens = [...ranks].sort((left, right) => left[1] - right[1]);
  return tokens.flatMap(([token]) => {
    const cuts: string[][] = [];
    for (let at = 1; at < token.length; at++) {
      if (ranks.has(token.slice(0, at)) && ranks.has(token.slice(at)))
        cuts.push([token.slice(0, at), token.slice(at)]);
    }
    return cuts.sort((left, right) => rankOf(left[0]) - rankOf(right[0]));
  });
}
