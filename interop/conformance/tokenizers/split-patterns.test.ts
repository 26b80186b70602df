import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { dataPath } from "../../support/paths.js";
import { compareWithHuggingFace } from "../../tests/tokenizers/hugging-face.js";
import { splitting } from "../../tests/tokenizers/revealing.js";
import { awkwardText, declarations, sourceCode } from "../../tests/tokenizers/texts.js";

const { defaults, patterns } = JSON.parse(readFileSync(dataPath("split-patterns.json"), "utf8"));
const inputs = [
  ...defaults.inputs,
  ...patterns.flatMap((entry) => entry.inputs ?? []),
  ...declarations(60).filter((_, index) => index % 8 === 0),
  sourceCode()[1],
  `${" ".repeat(700)}x${"\t ".repeat(200)}\n${"1".repeat(1100)}`,
  ...fc.sample(awkwardText, 200),
];

test.each([
  ["Removed", true],
  ["Isolated", false],
  ["MergedWithNext", false],
])("every published pattern splits as in Hugging Face with %s", (behavior, invert) => {
  const jobs = patterns.map(({ pattern }) => ({
    definition: splitting({ type: "Split", pattern: { Regex: pattern }, behavior, invert }),
    inputs,
  }));
  expect(compareWithHuggingFace(jobs)).toEqual({
    compared: patterns.length * inputs.length,
    differences: [],
  });
});
