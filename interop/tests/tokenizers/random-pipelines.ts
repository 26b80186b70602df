import { Tokenizer, type TokenizerJson } from "@pollen-ml/tokenizers";
import fc from "fast-check";
import { awkwardText } from "./texts.js";

const flag = fc.boolean();
const oneOf = <T>(...values: T[]) => fc.constantFrom(...values);
const small = (max: number, min = 0) => fc.integer({ min, max });
const typed = (type: string, fields = {}) => fc.record({ type: fc.constant(type), ...fields });
const orNull = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { freq: 4 });
const stage = (parts: string, ...choices) => {
  const one = fc.oneof(...choices);
  return orNull(fc.oneof(one, typed("Sequence", { [parts]: fc.array(one, { maxLength: 4 }) })));
};

const pattern = oneOf<object>(
  ...[" ", "a", "``", "▁", "the", "."].map((text) => ({ String: text })),
  ...[" {2,}", "\\s+", "\\w+", "\\p{N}{1,3}", "[aeiou]|\\p{M}", "(?i)s+", "\\s+$", "(?<=a)."].map((text) => ({
    Regex: text,
  })),
);
const behavior = oneOf("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous");
const byteLevel = typed("ByteLevel", { add_prefix_space: flag, trim_offsets: flag, use_regex: flag });
const replace = typed("Replace", { pattern, content: oneOf("", " ", "▁", "$&x", "日本") });
const metaspace = typed("Metaspace", {
  replacement: oneOf("▁", "▁", "_", "😀"),
  prepend_scheme: oneOf("always", "first", "never"),
  split: flag,
});

const normalizer = (charsmap: string) =>
  stage(
    "normalizers",
    ...["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt", "StripAccents", "ByteLevel"].map((type) =>
      typed(type),
    ),
    typed("BertNormalizer", {
      clean_text: flag,
      handle_chinese_chars: flag,
      strip_accents: orNull(flag),
      lowercase: flag,
    }),
    typed("Strip", { strip_left: flag, strip_right: flag }),
    typed("Prepend", { prepend: oneOf("▁", " ", "ab") }),
    typed("Precompiled", { precompiled_charsmap: fc.constant(charsmap) }),
    replace,
  );

const preTokenizer = stage(
  "pretokenizers",
  ...["BertPreTokenizer", "Whitespace", "WhitespaceSplit", "UnicodeScripts"].map((type) => typed(type)),
  typed("CharDelimiterSplit", { delimiter: oneOf(" ", "a", "中") }),
  typed("Digits", { individual_digits: flag }),
  typed("FixedLength", { length: small(5, 1) }),
  typed("Punctuation", { behavior }),
  typed("Split", {
    pattern: fc.oneof(pattern, oneOf({ Regex: "\\b" }, { Regex: "a*" })),
    behavior,
    invert: flag,
  }),
  byteLevel,
  byteLevel,
  metaspace,
  metaspace,
);

const markers = { cls: fc.constant(["<s>", 1]), sep: fc.constant(["</s>", 2]) };
const special = fc.record({ SpecialToken: fc.record({ id: oneOf("one", "two"), type_id: small(2) }) });
const around = (...ids: string[]) =>
  fc
    .tuple(
      ...ids.map((id) => fc.record({ Sequence: fc.record({ id: fc.constant(id), type_id: small(2) }) })),
      special,
      special,
    )
    .chain((pieces) => fc.shuffledSubarray(pieces, { minLength: pieces.length }));
const wrapping = fc.oneof(
  typed("BertProcessing", markers),
  typed("RobertaProcessing", { ...markers, trim_offsets: flag, add_prefix_space: flag }),
  typed("TemplateProcessing", {
    single: around("A"),
    pair: around("A", "B"),
    special_tokens: fc.constant({
      one: { id: "one", ids: [1], tokens: ["<s>"] },
      two: { id: "two", ids: [2, 1], tokens: ["</s>", "<s>"] },
    }),
  }),
);
const postProcessor = orNull(
  fc.oneof(wrapping, byteLevel, typed("Sequence", { processors: fc.tuple(byteLevel, wrapping) })),
);

const decoder = stage(
  "decoders",
  typed("BPEDecoder", { suffix: oneOf("</w>", "a", "") }),
  typed("WordPiece", { prefix: oneOf("##", "a"), cleanup: flag }),
  typed("CTC", { pad_token: oneOf("<unk>", "a"), word_delimiter_token: oneOf("▁", "."), cleanup: flag }),
  typed("Strip", { content: oneOf(" ", "a", "▁"), start: small(2), stop: small(1) }),
  typed("Fuse"),
  typed("ByteFallback"),
  byteLevel,
  metaspace,
  replace,
);

const addedToken = fc.record({
  id: fc.constant(0),
  content: oneOf(
    "<mask>",
    "[MASK]",
    "<s>",
    "the",
    "Hello",
    "a",
    "ab",
    "  ",
    "\n",
    "中文",
    "ing",
    " world",
    "😀",
  ),
  single_word: flag,
  lstrip: flag,
  rstrip: flag,
  normalized: flag,
  special: flag,
});

const direction = oneOf("Left", "Right");
const truncation = fc.record({
  direction,
  max_length: small(30, 6),
  stride: oneOf(0, 0, 1, 2),
  strategy: oneOf("LongestFirst", "LongestFirst", "OnlyFirst", "OnlySecond"),
});
const padding = fc.record({
  strategy: fc.oneof(fc.constant("BatchLongest"), fc.record({ Fixed: small(30) })),
  direction,
  pad_to_multiple_of: orNull(small(8)),
  pad_id: small(3),
  pad_type_id: small(2),
  pad_token: fc.constant("<pad>"),
});

const unk = fc.constant("<unk>");
const model = fc.oneof(
  typed("BPE", { unk_token: orNull(unk), fuse_unk: flag, byte_fallback: flag, ignore_merges: flag }),
  typed("BPE", {
    unk_token: orNull(unk),
    fuse_unk: flag,
    ignore_merges: flag,
    continuing_subword_prefix: oneOf(null, "##"),
    end_of_word_suffix: oneOf(null, "</w>"),
  }),
  typed("WordPiece", {
    unk_token: unk,
    continuing_subword_prefix: oneOf("##", ""),
    max_input_chars_per_word: oneOf(4, 100),
  }),
  typed("WordLevel", { unk_token: unk }),
  typed("Unigram", { byte_fallback: flag }),
);

/** Tokenizers of random stages, each with a small model that is trained on random text. */
export async function randomPipelines(count: number, charsmap: string): Promise<TokenizerJson[]> {
  const arbitrary = fc.record({
    normalizer: normalizer(charsmap),
    pre_tokenizer: preTokenizer,
    model,
    later: fc.record({
      added_tokens: fc.array(addedToken, { maxLength: 4 }),
      post_processor: postProcessor,
      decoder,
      truncation: fc.option(truncation, { freq: 2 }),
      padding: fc.option(padding, { freq: 2 }),
    }),
  });
  const corpus = fc.sample(fc.noBias(awkwardText), 60);
  const pipelines: TokenizerJson[] = [];
  for (const { later, ...stages } of fc.sample(fc.noBias(arbitrary), count)) {
    const vocab = stages.model.type === "Unigram" ? [] : {};
    const merges = stages.model.type === "BPE" ? [] : undefined;
    const blank = Tokenizer.fromJSON({ ...stages, model: { ...stages.model, vocab, merges } });
    const options = { vocabSize: 800, minFrequency: 2, specialTokens: ["<unk>", "<s>", "</s>"] };
    const trained = await blank.train(
      corpus,
      pipelines.length % 3 ? options : { ...options, initialAlphabet: [] },
    );
    pipelines.push({ ...trained.toJSON(), ...later });
  }
  return pipelines;
}
