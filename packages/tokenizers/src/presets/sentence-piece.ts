import { Fields } from "../config/fields.js";
import type { ComponentJson, TokenizerJson } from "../config/types.js";
import type { DownloadOptions } from "../platform/platform.js";
import { parseJson, readText, type Source } from "./source.js";
import { type BpeFiles, isSource, readBpeFiles, specialTokensIn } from "./vocabulary-files.js";

interface SentencePieceOptions {
  readonly unkToken?: string;
  /** Puts `▁` before the first word too. The default is true. */
  readonly addPrefixSpace?: boolean;
}

export interface SentencePieceBpeOptions extends SentencePieceOptions, BpeFiles {
  readonly dropout?: number;
}

export interface SentencePieceUnigramOptions extends SentencePieceOptions, DownloadOptions {
  /** `unigram.json`, or tokens with their scores. Leave it out for a tokenizer to train. */
  readonly vocab?: Source | readonly (readonly [token: string, score: number])[];
  /** Lowercases, strips accents and wraps texts in `[CLS]` and `[SEP]`. */
  readonly albert?: boolean;
}

const ALBERT_TOKENS = ["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"];

const replace = (pattern: object, content: string) => ({ type: "Replace", pattern, content });
const named = (...types: string[]) => types.map((type) => ({ type }));

function metaspace({ addPrefixSpace = true }: SentencePieceOptions): ComponentJson {
  return {
    type: "Metaspace",
    replacement: "▁",
    prepend_scheme: addPrefixSpace ? "always" : "never",
    split: true,
  };
}

export async function sentencePieceBpe(options: SentencePieceBpeOptions): Promise<TokenizerJson> {
  const { unkToken = "<unk>", dropout } = options;
  const { vocab, merges } = await readBpeFiles(options);
  return {
    added_tokens: specialTokensIn(vocab, [unkToken]),
    normalizer: { type: "NFKC" },
    pre_tokenizer: metaspace(options),
    decoder: metaspace(options),
    model: { type: "BPE", dropout, unk_token: unkToken, vocab, merges },
  };
}

export async function sentencePieceUnigram(options: SentencePieceUnigramOptions): Promise<TokenizerJson> {
  const { unkToken = "<unk>", albert = false } = options;
  const specialTokens = albert ? ALBERT_TOKENS.with(1, unkToken) : [unkToken];
  const { vocab = specialTokens.map((token) => [token, 0]) } = options;
  const model = new Fields(
    isSource(vocab) ? parseJson(await readText(vocab, options), "unigram.json") : { vocab },
    "model",
  );
  const ids = Object.fromEntries(model.list("vocab", (list, id) => [list.tuple(id).string("0"), Number(id)]));
  const json: TokenizerJson = {
    added_tokens: specialTokensIn(ids, specialTokens).map((token) => ({
      ...token,
      lstrip: token.content === "[MASK]",
    })),
    normalizer: {
      type: "Sequence",
      normalizers: [...named("Nmt", "NFKC"), replace({ Regex: " {2,}" }, " ")],
    },
    pre_tokenizer: metaspace(options),
    decoder: metaspace(options),
    model: { type: "Unigram", unk_id: ids[unkToken] ?? null, ...model.json },
  };
  if (!albert) return json;
  const quotes = ["``", "''"].map((quote) => replace({ String: quote }, '"'));
  return {
    ...json,
    normalizer: {
      type: "Sequence",
      normalizers: [...quotes, ...named("NFKD", "StripAccents", "Lowercase", "Nmt")],
    },
    pre_tokenizer: { type: "Sequence", pretokenizers: [...named("WhitespaceSplit"), metaspace(options)] },
    post_processor: { type: "BertProcessing", cls: ["[CLS]", ids["[CLS]"]], sep: ["[SEP]", ids["[SEP]"]] },
  };
}
