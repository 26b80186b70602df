import { readdirSync, readFileSync } from "node:fs";
import { downloadFile } from "@pollen-ml/hub";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { describe, expect, test } from "vitest";
import { dataPath } from "../../support/paths.js";
import { askHuggingFace, compareWithHuggingFace } from "../../tests/tokenizers/hugging-face.js";
import { mixedInputs } from "../../tests/tokenizers/texts.js";

const passages = (name: string, length: number) => {
  const text = readFileSync(dataPath("text", name), "utf8");
  return Array.from({ length: 10 }, (_, part) => text.substr(Math.floor((part * text.length) / 10), length));
};
const inputs = [...mixedInputs(), ...passages("big.txt", 8000), ...passages("wagahai.txt", 2000)];
const sentence = "the quick brown fox jumps over 13 unbelievably lazy dogs";

test.each(readdirSync(dataPath("tokenizer-json")))("%s gives Hugging Face's results", (name) => {
  const definition = readFileSync(dataPath("tokenizer-json", name), "utf8");
  expect(compareWithHuggingFace([{ definition, inputs }])).toEqual({
    compared: inputs.length,
    differences: [],
  });
});

function expectSameIds(ours: Tokenizer, theirs: string) {
  const [answers] = askHuggingFace("encode", [{ definition: theirs, inputs }]);
  for (const [index, input] of inputs.entries())
    expect([...ours.encodeIds(input)], JSON.stringify(input)).toEqual(answers[index].ids);
}

function expectSavedAndRoundTrip(tokenizer: Tokenizer, text = sentence) {
  expect(compareWithHuggingFace([{ definition: tokenizer.toString(), inputs }]).differences).toEqual([]);
  expect(tokenizer.decode(tokenizer.encodeIds(text))).toBe(text);
}

describe("from its published files", () => {
  const file = (name: string) => dataPath("vocabularies", name);

  test("RoBERTa", async () => {
    const vocab = await downloadFile("FacebookAI/roberta-base", "vocab.json");
    const tokenizer = await Tokenizer.byteLevelBpe({ vocab, merges: file("roberta-base-merges.txt") });
    expectSameIds(
      tokenizer,
      readFileSync(await downloadFile("FacebookAI/roberta-base", "tokenizer.json"), "utf8"),
    );
    expectSavedAndRoundTrip(tokenizer, "  Héllo,\twörld 🤗\n日本語");
  });

  test("BERT", async () => {
    const vocab = file("bert-base-uncased-vocab.txt");
    const tokenizer = await Tokenizer.bertWordPiece({ vocab });
    expectSameIds(tokenizer, askHuggingFace("ready_made", "BertWordPieceTokenizer", { vocab }));
    expectSavedAndRoundTrip(tokenizer);
  });

  test("OpenAI GPT", async () => {
    const files = { vocab: file("openai-gpt-vocab.json"), merges: file("openai-gpt-merges.txt") };
    const tokenizer = await Tokenizer.charBpe(files);
    expectSameIds(tokenizer, askHuggingFace("ready_made", "CharBPETokenizer", { ...files, lowercase: true }));
    expectSavedAndRoundTrip(tokenizer);
  });

  test("ALBERT", async () => {
    const whole = await Tokenizer.fromFile(dataPath("tokenizer-json", "albert.json"));
    expectSavedAndRoundTrip(whole);
    const tokenizer = await Tokenizer.sentencePieceUnigram({
      vocab: whole.toJSON().model.vocab,
      albert: true,
    });
    expectSavedAndRoundTrip(tokenizer);
    const pair: [string, string] = ["``Héllo''  there,\n[MASK]!", sentence];
    expect(tokenizer.encode(pair).toJSON()).toEqual(whole.encode(pair).toJSON());
  });

  test("Llama 2's vocabulary as SentencePiece BPE", async () => {
    const { vocab, merges } = JSON.parse(
      readFileSync(dataPath("tokenizer-json", "llama2.json"), "utf8"),
    ).model;
    expectSavedAndRoundTrip(await Tokenizer.sentencePieceBpe({ vocab, merges }));
  });
});
