import { invalidArgument } from "@pollen-ml/core";
import type { TokenizerJson } from "../config/types.js";
import type { DownloadOptions } from "../platform/platform.js";
import type { Source } from "./source.js";
import { readVocabLines, specialTokensIn, type Vocab } from "./vocabulary-files.js";

export interface BertWordPieceOptions extends DownloadOptions {
  /** `vocab.txt`. Leave it out for a tokenizer to train. */
  readonly vocab?: Source | Vocab;
  /** The default is true. */
  readonly lowercase?: boolean;
  /** The default is to follow `lowercase`. */
  readonly stripAccents?: boolean;
  readonly handleChineseChars?: boolean;
  readonly padToken?: string;
  readonly unkToken?: string;
  readonly clsToken?: string;
  readonly sepToken?: string;
  readonly maskToken?: string;
}

export async function bertWordPiece(options: BertWordPieceOptions): Promise<TokenizerJson> {
  const {
    padToken = "[PAD]",
    unkToken = "[UNK]",
    clsToken = "[CLS]",
    sepToken = "[SEP]",
    maskToken = "[MASK]",
  } = options;
  const specialTokens = [padToken, unkToken, clsToken, sepToken, maskToken];
  const vocab = await readVocabLines(options.vocab ?? {}, options);
  const marker = (token: string) => {
    if (options.vocab && !Object.hasOwn(vocab, token))
      throw invalidArgument(`the vocabulary has no ${token}`);
    return [token, vocab[token] ?? specialTokens.indexOf(token)];
  };
  return {
    added_tokens: specialTokensIn(vocab, specialTokens),
    normalizer: {
      type: "BertNormalizer",
      clean_text: true,
      handle_chinese_chars: options.handleChineseChars ?? true,
      strip_accents: options.stripAccents ?? null,
      lowercase: options.lowercase ?? true,
    },
    pre_tokenizer: { type: "BertPreTokenizer" },
    post_processor: { type: "BertProcessing", cls: marker(clsToken), sep: marker(sepToken) },
    decoder: { type: "WordPiece", prefix: "##", cleanup: true },
    model: {
      type: "WordPiece",
      unk_token: unkToken,
      continuing_subword_prefix: "##",
      max_input_chars_per_word: 100,
      vocab,
    },
  };
}
