import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { afterAll, describe, expect, test } from "vitest";
import { dataPath } from "../../support/paths.js";
import { askHuggingFace, compareWithHuggingFace } from "../../tests/tokenizers/hugging-face.js";
import { sourceCode } from "../../tests/tokenizers/texts.js";
import { BLANK, type ModelName } from "../../tests/tokenizers/untrained.js";

const big = dataPath("text", "big.txt");
const lines = readFileSync(big, "utf8").split(/(?<=\n)/);
const folder = mkdtempSync(join(tmpdir(), "pollen-training-"));
afterAll(() => rmSync(folder, { recursive: true }));

function write(name: string, texts: string[]): string {
  writeFileSync(join(folder, name), texts.join(""));
  return join(folder, name);
}

const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

async function trainBoth(name: ModelName, file: string, options = {}, json = BLANK[name].json) {
  const ours = await Tokenizer.fromJSON(json).trainFromFiles([file], {
    specialTokens: ["<unk>"],
    ...options,
  });
  const renamed = Object.fromEntries(Object.entries(options).map(([key, value]) => [snakeCase(key), value]));
  const theirOptions = { ...BLANK[name].options, ...renamed };
  const theirs = askHuggingFace("train", JSON.stringify(json), BLANK[name].trainer, theirOptions, [file]);
  return { ours, theirs: Tokenizer.fromJSON(theirs) };
}

describe.each([
  ["big.txt", big],
  ["its first 102 lines", write("small.txt", lines.slice(0, 102))],
])("on %s", (_, file) => {
  const sample = lines.slice(0, 2000).join("");

  test("BPE learns Hugging Face's exact merges", async () => {
    const { ours, theirs } = await trainBoth("BPE", file);
    expect(ours.toJSON().model.merges).toEqual(theirs.toJSON().model.merges);
    expect(ours.getVocab()).toEqual(theirs.getVocab());
  });

  test("WordLevel learns Hugging Face's exact vocabulary", async () => {
    const { ours, theirs } = await trainBoth("WordLevel", file);
    expect(ours.getVocab()).toEqual(theirs.getVocab());
  });

  // Their ties fall by hash order, so their own runs differ.
  test.each(["WordPiece", "Unigram"] as const)(
    "%s compresses as well, and Hugging Face loads it",
    async (name) => {
      const { ours, theirs } = await trainBoth(name, file);
      expect(ours.encodeIds(sample).length / theirs.encodeIds(sample).length).toBeLessThan(1.01);
      expect(
        compareWithHuggingFace([{ definition: ours.toString(), inputs: [sample, ...sourceCode()] }])
          .differences,
      ).toEqual([]);
    },
  );
});

test.each([
  { minFrequency: 5, vocabSize: 3000 },
  { maxTokenLength: 5, vocabSize: 3000 },
  { limitAlphabet: 40, initialAlphabet: ["é", "Z"], vocabSize: 1000 },
])("BPE with %j learns Hugging Face's exact merges", async (options) => {
  const { ours, theirs } = await trainBoth("BPE", write("part.txt", lines.slice(0, 10_000)), options);
  expect(ours.toJSON().model.merges).toEqual(theirs.toJSON().model.merges);
});

test("byte-level BPE learns Hugging Face's exact merges from Japanese", async () => {
  const pre_tokenizer = { type: "ByteLevel", add_prefix_space: false, trim_offsets: true };
  const options = { vocabSize: 4000, initialAlphabet: [] };
  const { ours, theirs } = await trainBoth("BPE", dataPath("text", "wagahai.txt"), options, {
    ...BLANK.BPE.json,
    pre_tokenizer,
  });
  expect(ours.toJSON().model.merges).toEqual(theirs.toJSON().model.merges);
});

test.each(["big.txt", "wagahai.txt"])(
  "Unigram compresses the unseen tenth of %s no more than one percent worse",
  async (name) => {
    const all = readFileSync(dataPath("text", name), "utf8").split(/(?<=\n)/);
    const unseen = all.filter((_, index) => index % 10 === 0);
    const { ours, theirs } = await trainBoth(
      "Unigram",
      write(
        "seen.txt",
        all.filter((_, index) => index % 10 !== 0),
      ),
    );
    const count = (tokenizer: Tokenizer) =>
      unseen.reduce((sum, line) => sum + tokenizer.encodeIds(line).length, 0);
    console.log(`${name}: ${count(ours)} tokens, against ${count(theirs)} of Hugging Face's`);
    expect(ours.vocabSize).toBe(8000);
    expect(count(ours) / count(theirs)).toBeLessThan(1.01);
  },
);

test("memory follows the distinct words, and not the size of the corpus", () => {
  const script = `
    const { Tokenizer } = await import("@pollen-ml/tokenizers");
    await Tokenizer.fromJSON(process.argv[1]).trainFromFiles(process.argv.slice(2));
    console.log(process.resourceUsage().maxRSS / 1000);`;
  const [once, often] = [1, 24].map((copies) => {
    const parameters = [JSON.stringify(BLANK.BPE.json), ...Array(copies).fill(big)];
    const options = { cwd: import.meta.dirname };
    return Number(
      execFileSync(process.execPath, ["--input-type=module", "-e", script, ...parameters], options),
    );
  });
  console.log(`peak memory: ${once} MB for 6.5 MB of text, and ${often} MB for 156 MB`);
  expect(often - once).toBeLessThan(100);
});
