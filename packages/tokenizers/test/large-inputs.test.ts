// Anything quadratic would take hours on these, so the test's timeout is the check on time.
import { Tokenizer } from "@pollen-ml/tokenizers";
import { describe, expect, test } from "vitest";
import { failure, KINDS, letters, trained, UNTRAINED } from "./fixtures.js";

const plain = { addSpecialTokens: false };
const isLossless = (kind) => kind === "byteLevel" || kind === "llama";

describe.each(KINDS)("%s", (kind) => {
  test("a word of 10 MB", async () => {
    const tokenizer = await trained(kind);
    const word = "flowerbees".repeat(1e6);
    const expected = kind === "bert" || kind === "wordLevel" ? "" : word;
    const ids = tokenizer.encodeIds(word, plain);
    expect(ids.length).toBeGreaterThan(0);
    expect(tokenizer.decode(ids) === expected).toBe(true);
  });

  test("a million spaces", async () => {
    const tokenizer = await trained(kind);
    const text = `${" ".repeat(1e6)}the`;
    const encoding = tokenizer.encode(text, plain);
    expect(encoding.offsets.at(-1)[1]).toBe(text.length);
    expect(tokenizer.decode(encoding.ids) === (isLossless(kind) ? text : "the")).toBe(true);
  });

  test("lone surrogates are read as U+FFFD", async () => {
    const tokenizer = await trained(kind);
    const text = "ok\ud800the \udc00\ud800 ";
    expect(tokenizer.encode(text).toJSON()).toEqual(tokenizer.encode(text.toWellFormed()).toJSON());
    const many = "\ud800".repeat(500_000);
    expect(tokenizer.encodeIds(many).join() === tokenizer.encodeIds(many.toWellFormed()).join()).toBe(true);
  });
});

test("BPE learns from one word of 2 MB", async () => {
  const word = Array.from({ length: 400_000 }, (_, index) => (index * 7919).toString(36).slice(-5)).join("");
  const tokenizer = await UNTRAINED.llama.train([word], { vocabSize: 100_000 });
  expect(tokenizer.vocabSize).toBe(100_000);
  expect(tokenizer.decode(tokenizer.encodeIds(word)) === word).toBe(true);
});

test("every word and character of a long encoding can be looked up", async () => {
  const encoding = (await letters()).encode("a ".repeat(300_000), plain);
  const isFound = (_, word) =>
    encoding.wordToTokens(word)[0] === word && encoding.charToToken(2 * word) === word;
  expect(encoding.wordIds.every(isFound)).toBe(true);
  expect(encoding.wordIds.every((word) => encoding.charToToken(2 * word + 1) === undefined)).toBe(true);
});

const splitting = (pattern) =>
  Tokenizer.fromJSON({
    pre_tokenizer: { type: "Split", pattern: { Regex: pattern }, behavior: "Isolated" },
    model: { type: "WordLevel", unk_token: "?", vocab: { "?": 0 } },
  });

test.each([String.raw`\s+$`, String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`, String.raw`\s*\n|\s`, "(?<=x)y|( )+"])(
  "%s gets through a million spaces",
  (pattern) => {
    expect(
      splitting(pattern)
        .encode(`${" ".repeat(1e6)}x`)
        .offsets.at(-1)[1],
    ).toBe(1e6 + 1);
  },
);

test("a pattern that backtracks without end fails that call", () => {
  const tokenizer = splitting(String.raw`(a+)+\1b`);
  expect(() => tokenizer.encodeIds("a".repeat(60))).toThrow(failure("LIMIT_EXCEEDED", "MAX_BACKTRACKS"));
  expect(tokenizer.encodeIds("aab c")).toHaveLength(2);
});
