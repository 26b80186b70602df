import type { TokenizerJson } from "../config/types.js";
import { type BpeFiles, readBpeFiles, specialTokensIn } from "./vocabulary-files.js";

export interface CharBpeOptions extends BpeFiles {
  /** The default is true unless the vocabulary has a capital "A". */
  readonly lowercase?: boolean;
  /** Off by default, as in Hugging Face's `CharBPETokenizer`. OpenAI GPT's own `tokenizer.json` has it on. */
  readonly stripAccents?: boolean;
  readonly unkToken?: string;
  readonly suffix?: string;
  readonly dropout?: number;
}

export async function charBpe(options: CharBpeOptions): Promise<TokenizerJson> {
  const { unkToken = "<unk>", suffix = "</w>", dropout } = options;
  const { vocab, merges } = await readBpeFiles(options);
  const lowercase = options.lowercase ?? vocab?.A === undefined;
  return {
    added_tokens: specialTokensIn(vocab, [unkToken]),
    normalizer: {
      type: "BertNormalizer",
      clean_text: true,
      handle_chinese_chars: true,
      strip_accents: options.stripAccents ?? false,
      lowercase,
    },
    pre_tokenizer: { type: "BertPreTokenizer" },
    decoder: { type: "BPEDecoder", suffix },
    model: { type: "BPE", dropout, unk_token: unkToken, end_of_word_suffix: suffix, vocab, merges },
  };
}
