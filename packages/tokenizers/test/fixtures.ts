import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Tokenizer } from "@pollen-ml/tokenizers";
import fc from "fast-check";
import { expect, onTestFinished } from "vitest";

export const CORPUS = [
  "Bees carry pollen from flower to flower, and the flowers don't mind.\n",
  "The swarm's scouts dance 12 or 345 times for the better nest.\n",
  "  for (const bee of swarm) {\n    bee.fly();\n  }\n",
  "Les abeilles préfèrent la bruyère. Пчёлы собирают пыльцу.\n",
  "蜜蜂は花から花へ花粉を運ぶ。花は蜜蜂に蜜を与える。🐝🌼🐝\n",
];

const WORDS = CORPUS.flatMap((line) => line.match(/\s|\w+|\S{1,3}/gu));

/** Words that the small tokenizers know, among characters from all of Unicode. */
export const anyText = fc
  .array(
    fc.oneof(
      { arbitrary: fc.constantFrom(...WORDS), weight: 5 },
      { arbitrary: fc.string({ unit: "binary", maxLength: 2 }), weight: 1 },
    ),
    { maxLength: 30, size: "max" },
  )
  .map((parts) => parts.join(""));

const llama = Tokenizer.fromJSON({
  normalizer: { type: "Replace", pattern: { String: " " }, content: "▁" },
  decoder: {
    type: "Sequence",
    decoders: [
      { type: "Replace", pattern: { String: "▁" }, content: " " },
      { type: "ByteFallback" },
      { type: "Fuse" },
    ],
  },
  model: { type: "BPE", byte_fallback: true, vocab: {}, merges: [] },
});

export const UNTRAINED = {
  byteLevel: await Tokenizer.byteLevelBpe(),
  llama,
  charBpe: await Tokenizer.charBpe(),
  bert: await Tokenizer.bertWordPiece(),
  unigram: await Tokenizer.sentencePieceUnigram(),
  wordLevel: Tokenizer.fromJSON({
    pre_tokenizer: { type: "Whitespace" },
    model: { type: "WordLevel", unk_token: "<unk>", vocab: {} },
  }),
};

export const KINDS = Object.keys(UNTRAINED);

export const trained = (kind: string): Promise<Tokenizer> =>
  UNTRAINED[kind].train(CORPUS, { vocabSize: 480 });

/** BERT's stages over a few letters, whose ids start at 5. */
export function letters(): Promise<Tokenizer> {
  const tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ..."abcdefg", "##b", "😀"];
  return Tokenizer.bertWordPiece({ vocab: Object.fromEntries(tokens.map((token, id) => [token, id])) });
}

export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), "pollen-tokenizers-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const failure = (code: string, part: string) =>
  expect.objectContaining({ code, message: expect.stringContaining(part) });
