import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { anyText, failure, letters, trained } from "./fixtures.js";

describe.each(["byteLevel", "llama"])("%s", async (kind) => {
  const tokenizer = await trained(kind);

  test("any text comes back whole, streamed and as bytes", () => {
    const property = fc.property(anyText, (text) => {
      fc.pre(!text.includes("▁"));
      const ids = [...tokenizer.encodeIds(text)];
      const stream = tokenizer.decodeStream();
      expect(tokenizer.decode(ids)).toBe(text);
      expect(ids.map((id) => stream.step(id)).join("") + stream.flush()).toBe(text);
      expect(Buffer.concat(ids.map((id) => tokenizer.tokenBytes(id))).toString()).toBe(text);
    });
    fc.assert(property, { examples: [["\ufeffa"]] });
  });

  test("a stream holds back a part of a character", () => {
    const stream = tokenizer.decodeStream({ prompt: tokenizer.encodeIds("Bees") });
    expect(Array.from(tokenizer.encodeIds("ก"), (id) => stream.step(id))).toEqual(["", "", "ก"]);
  });
});

test("an added token with accents survives byte-level decoding", async () => {
  const tokenizer = await trained("byteLevel");
  expect(tokenizer.decode(tokenizer.addTokens(["đem", "café"]))).toBe("đemcafé");
});

test("special tokens are left out unless asked for, and unknown ids always", async () => {
  const tokenizer = await letters();
  expect(tokenizer.decode([2, 5, 12, 999, 7, 3])).toBe("ab c");
  expect(tokenizer.decode(BigInt64Array.of(2n, 5n), { skipSpecialTokens: false })).toBe("[CLS] a");
});

test.each([[[5, -1, 5]], [[1.5]], [[5, "6", 5]], ["5"]])("%j are not ids", async (ids) => {
  const tokenizer = await letters();
  expect(() => tokenizer.decode(ids)).toThrow(failure("INVALID_ARGUMENT", "must be"));
});
