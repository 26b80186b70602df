import { TIKTOKEN_PATTERNS, Tokenizer } from "@pollen-ml/tokenizers";
import { ofBytes, ofJson, type Targets } from "../target.js";

const TEXT = "The bees' 12 flowers,\n  Пчёлы 花粉 🐝 [MASK] <unk> aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!";

/** Some faults of a file show only when it is used. */
function use(tokenizer: Tokenizer): void {
  tokenizer.decode(tokenizer.encodeIds(TEXT));
  tokenizer.decode(tokenizer.encode([TEXT, "bees"]).ids);
  tokenizer.toString();
}

const untrained = [
  Tokenizer.byteLevelBpe(),
  Tokenizer.bertWordPiece(),
  Tokenizer.charBpe(),
  Tokenizer.sentencePieceUnigram(),
];
const trained = [];
for (const tokenizer of untrained)
  trained.push((await (await tokenizer).train([TEXT, TEXT], { vocabSize: 300 })).toJSON());

const sequence = (id: string) => ({ Sequence: { id, type_id: 0 } });
const manyStages = {
  truncation: { max_length: 16, stride: 2, strategy: "LongestFirst", direction: "Right" },
  padding: {
    strategy: { Fixed: 20 },
    direction: "Left",
    pad_to_multiple_of: 4,
    pad_id: 0,
    pad_type_id: 0,
    pad_token: "<unk>",
  },
  normalizer: {
    type: "Sequence",
    normalizers: [
      { type: "NFKC" },
      { type: "Prepend", prepend: "▁" },
      { type: "Replace", pattern: { Regex: " {2,}" }, content: "▁" },
      { type: "Strip", strip_left: true, strip_right: false },
    ],
  },
  pre_tokenizer: {
    type: "Sequence",
    pretokenizers: [
      { type: "Split", pattern: { String: " " }, behavior: "MergedWithNext", invert: false },
      { type: "Digits", individual_digits: true },
      { type: "FixedLength", length: 5 },
    ],
  },
  post_processor: {
    type: "TemplateProcessing",
    single: [{ SpecialToken: { id: "<unk>", type_id: 0 } }, sequence("A")],
    pair: [sequence("A"), sequence("B")],
    special_tokens: { "<unk>": { id: "<unk>", ids: [0], tokens: ["<unk>"] } },
  },
  decoder: {
    type: "Sequence",
    decoders: [{ type: "ByteFallback" }, { type: "Strip", content: " ", start: 1, stop: 0 }],
  },
  model: { type: "WordLevel", unk_token: "<unk>", vocab: { "<unk>": 0, bees: 1 } },
};

const vocab = { a: 0, b: 1, e: 2, aa: 3, be: 4 };
const splitBy = (Regex: string) => ({
  type: "Split",
  pattern: { Regex },
  behavior: "Isolated",
  invert: false,
});

export const targets: Targets = {
  "tokenizer.json": ofJson([...trained, manyStages, manyStages], (file) => use(Tokenizer.fromJSON(file))),
  "split pattern": ofBytes(
    [...Object.values(TIKTOKEN_PATTERNS), String.raw`(?<=a)(b|[^\x41-\x{5a}&&\w]){2,5}?\b$`],
    (pattern) => use(Tokenizer.fromJSON({ pre_tokenizer: splitBy(`${pattern}`), model: manyStages.model })),
  ),
  "vocab.txt": ofBytes(["[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nbee\n##s\n"], async (vocab) =>
    use(await Tokenizer.bertWordPiece({ vocab })),
  ),
  "vocab.json": ofJson([vocab], async (vocab) =>
    use(await Tokenizer.byteLevelBpe({ vocab, merges: [["a", "a"]] })),
  ),
  "merges.txt": ofBytes(["#version: 0.2\na a\nb e\n"], async (merges) =>
    use(await Tokenizer.byteLevelBpe({ vocab, merges })),
  ),
  "unigram.json": ofJson([trained[3].model], async (vocab) =>
    use(await Tokenizer.sentencePieceUnigram({ vocab })),
  ),
  "rank file": ofBytes(["YQ== 0\nYg== 1\nYWE= 2\nYWFh 3\n"], async (ranks) =>
    use(await Tokenizer.fromTiktoken(ranks, { pattern: TIKTOKEN_PATTERNS.r50k })),
  ),
};
