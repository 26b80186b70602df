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

  test("a stream gets through a long run of U+FFFD, and lets it go when the run ends", () => {
    const text = `${"\ufffd".repeat(50_000)}.`;
    const stream = tokenizer.decodeStream();
    expect(Array.from(tokenizer.encodeIds(text), (id) => stream.step(id)).at(-1) === text).toBe(true);
  });

  test("a stream holds back a part of a character", () => {
    const stream = tokenizer.decodeStream({ prompt: tokenizer.encodeIds("Bees") });
    expect(Array.from(tokenizer.encodeIds("ก"), (id) => stream.step(id))).toEqual(["", "", "ก"]);
  });
});

test("a stream takes the ids of an int64 tensor, and a long run of special tokens", async () => {
  const stream = (await letters()).decodeStream({ prompt: BigInt64Array.of(5n) });
  expect([stream.step(6n), stream.step(BigInt64Array.of(12n, 7n))]).toEqual([" b", "b c"]);
  expect(() => stream.step("5")).toThrow(failure("INVALID_ARGUMENT", "ids must be"));
  // Keeping these in the window would take far longer than the test's timeout.
  expect(Array.from({ length: 500_000 }, () => stream.step(0)).join("")).toBe("");
  expect(stream.step(5)).toBe(" a");
});

test("long byte-level text decodes as UTF-8 does, whole characters or not", async () => {
  const tokenizer = await trained("byteLevel");
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const property = fc.property(anyText, fc.array(fc.nat(479), { maxLength: 3 }), (text, strays) => {
    const ids = [...tokenizer.encodeIds(`\ufeff${text}`.repeat(200)), ...strays];
    const bytes = Buffer.concat(ids.map((id) => tokenizer.tokenBytes(id) ?? new Uint8Array()));
    expect(tokenizer.decode(ids, { skipSpecialTokens: false })).toBe(decoder.decode(bytes));
  });
  fc.assert(property, { numRuns: 30 });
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
