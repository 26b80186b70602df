import type { TokenizerJson } from "../config/types.js";
import { type BpeFiles, readBpeFiles, specialTokensIn } from "./vocabulary-files.js";

export interface ByteLevelBpeOptions extends BpeFiles {
  readonly addPrefixSpace?: boolean;
  readonly lowercase?: boolean;
  /** Takes spaces out of offsets. The default is true for RoBERTa and false otherwise. */
  readonly trimOffsets?: boolean;
  readonly dropout?: number;
  /** Wraps texts in `<s>` and `</s>`. The default is to do so if the vocabulary has those and `<mask>`. */
  readonly roberta?: boolean;
}

const ROBERTA_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"];

export async function byteLevelBpe(options: ByteLevelBpeOptions): Promise<TokenizerJson> {
  const { vocab, merges } = await readBpeFiles(options);
  const roberta = options.roberta ?? ROBERTA_TOKENS.every((token) => vocab?.[token] !== undefined);
  const byteLevel = {
    type: "ByteLevel",
    add_prefix_space: options.addPrefixSpace ?? false,
    trim_offsets: options.trimOffsets ?? roberta,
  };
  const marker = (token: string) => [token, vocab[token] ?? ROBERTA_TOKENS.indexOf(token)];
  const specialTokens = specialTokensIn(vocab, roberta ? ROBERTA_TOKENS : ["<|endoftext|>"]);
  return {
    added_tokens: specialTokens.map((token) => ({ ...token, lstrip: token.content === "<mask>" })),
    normalizer: options.lowercase ? { type: "Lowercase" } : null,
    pre_tokenizer: byteLevel,
    post_processor: roberta
      ? { ...byteLevel, type: "RobertaProcessing", cls: marker("<s>"), sep: marker("</s>") }
      : byteLevel,
    decoder: byteLevel,
    model: { type: "BPE", dropout: options.dropout, vocab, merges },
  };
}
