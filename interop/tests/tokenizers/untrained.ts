const pre_tokenizer = { type: "Whitespace" };
const options = { special_tokens: ["<unk>"] };
const words = { unk_token: "<unk>", vocab: {} };

/** For each model, a tokenizer to train, and Hugging Face's trainer for it with the options that match ours. */
export const BLANK = {
  BPE: {
    trainer: "BpeTrainer",
    options,
    json: { pre_tokenizer, model: { type: "BPE", ...words, merges: [] } },
  },
  WordPiece: {
    trainer: "WordPieceTrainer",
    options,
    json: {
      pre_tokenizer,
      model: { type: "WordPiece", continuing_subword_prefix: "##", max_input_chars_per_word: 100, ...words },
    },
  },
  WordLevel: {
    trainer: "WordLevelTrainer",
    options,
    json: { pre_tokenizer, model: { type: "WordLevel", ...words } },
  },
  Unigram: {
    trainer: "UnigramTrainer",
    options: { ...options, unk_token: "<unk>" },
    json: {
      pre_tokenizer: { type: "Metaspace", replacement: "▁" },
      model: { type: "Unigram", unk_id: 0, vocab: [["<unk>", 0]] },
    },
  },
};

export type ModelName = keyof typeof BLANK;
