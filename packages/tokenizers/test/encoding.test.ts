import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { anyText, failure, KINDS, letters, trained } from "./fixtures.js";

const tokenizer = await letters();

describe.each(KINDS)("%s", (kind) => {
  test("every way to the ids agrees, whenever the offsets are found", async () => {
    const subject = await trained(kind);
    const property = fc.asyncProperty(anyText, async (text) => {
      const eager = subject.encode(text, { offsets: "utf16" });
      const [inBatch] = await subject.encodeBatch([text]);
      expect(subject.encodeIds(text)).toEqual(eager.ids);
      expect(inBatch.toJSON()).toEqual(eager.toJSON());
    });
    await fc.assert(property);
  });

  test("offsets in each unit name the same text", async () => {
    const subject = await trained(kind);
    const property = fc.property(anyText, (text) => {
      const slices = (offsets, slice) => subject.encode(text, { offsets }).offsets.map(slice);
      const expected = slices("utf16", ([start, end]) => text.slice(start, end));
      expect(slices("codePoints", ([start, end]) => [...text].slice(start, end).join(""))).toEqual(expected);
      expect(slices("bytes", ([start, end]) => Buffer.from(text).toString("utf8", start, end))).toEqual(
        expected,
      );
    });
    fc.assert(property);
  });
});

test("a pair has its types, words and offsets", () => {
  expect(tokenizer.encode(["😀 Ab", "ç x"]).toJSON()).toEqual({
    ids: [2, 13, 5, 12, 3, 7, 1, 3],
    tokens: ["[CLS]", "😀", "a", "##b", "[SEP]", "c", "[UNK]", "[SEP]"],
    offsets: [
      [0, 0],
      [0, 2],
      [3, 4],
      [4, 5],
      [0, 0],
      [0, 1],
      [2, 3],
      [0, 0],
    ],
    typeIds: [0, 0, 0, 0, 0, 1, 1, 1],
    attentionMask: [1, 1, 1, 1, 1, 1, 1, 1],
    specialTokensMask: [1, 0, 0, 0, 1, 0, 0, 1],
    wordIds: [null, 0, 1, 1, null, 0, 1, null],
    sequenceIds: [null, 0, 0, 0, null, 1, 1, null],
    overflowing: [],
  });
});

test("look-ups lead between characters, tokens and words", () => {
  const encoding = tokenizer.encode(["c ab", "d"]);
  expect(encoding.wordToTokens(1)).toEqual([2, 4]);
  expect(encoding.wordToChars(1)).toEqual([2, 4]);
  expect([encoding.charToToken(3), encoding.charToWord(3), encoding.charToToken(0, 1)]).toEqual([3, 1, 5]);
  expect([encoding.charToToken(1), encoding.tokenToChars(0)]).toEqual([undefined, undefined]);
});

test.each(KINDS)("%s look-ups find what a walk over the tokens finds", async (kind) => {
  const subject = await trained(kind);
  const property = fc.property(
    fc.array(anyText, { maxLength: 2 }),
    anyText,
    fc.nat(1),
    (words, text, sequence) => {
      for (const encoding of [subject.encode([words.join(""), text]), subject.encode({ words })]) {
        const { offsets, wordIds, sequenceIds } = encoding;
        const own = [...offsets.keys()].filter((token) => sequenceIds[token] === sequence);
        for (let at = 0; at < 20; at++) {
          const ofWord = own.filter((token) => wordIds[token] === at);
          expect(encoding.wordToTokens(at, sequence)).toEqual(
            ofWord.length > 0 ? [ofWord[0], ofWord.at(-1) + 1] : undefined,
          );
          expect(encoding.charToToken(at, sequence)).toBe(
            own.find((token) => offsets[token][0] <= at && at < offsets[token][1]),
          );
        }
      }
    },
  );
  fc.assert(property, { numRuns: 30 });
});

test("words that are split already keep their numbers", () => {
  expect(tokenizer.encode({ words: ["a b", "c"] }).wordIds).toEqual([null, 0, 0, 1, null]);
});

test("overflowing windows cover every token", () => {
  const sizes = fc.record({ count: fc.nat(60), room: fc.integer({ min: 3, max: 9 }), stride: fc.nat(2) });
  const property = fc.property(sizes, ({ count, room, stride }) => {
    const first = tokenizer.encode("a ".repeat(count), { truncation: { maxLength: room + 2, stride } });
    const windows = [first, ...first.overflowing].map(({ wordIds }) => wordIds.slice(1, -1));
    expect(windows.every((words) => words.length <= room)).toBe(true);
    expect(windows.flatMap((words, index) => words.slice(index && stride))).toEqual([...Array(count).keys()]);
  });
  fc.assert(property);
});

test("truncation and padding take either side", () => {
  const truncation = { maxLength: 4, direction: "left" } as const;
  const padding = { padToMultipleOf: 6, direction: "left" } as const;
  expect([...tokenizer.encodeIds("a b c d", { truncation })]).toEqual([2, 7, 8, 3]);
  expect([...tokenizer.encodeIds("a b c d", { truncation, padding })]).toEqual([0, 0, 2, 7, 8, 3]);
});

test("added tokens follow their flags", async () => {
  const subject = await letters();
  const ids = subject.addTokens([
    { content: "xy", singleWord: true },
    { content: "<z>", lstrip: true },
  ]);
  expect(ids).toEqual([14, 15]);
  expect(subject.encode("XY axy  <z>").tokens).toEqual(["[CLS]", "xy", "[UNK]", "  <z>", "[SEP]"]);
  expect(subject.encodeIds("[MASK]")).toContain(4);
  expect(subject.encodeIds("[MASK]", { encodeSpecialTokens: true })).not.toContain(4);
});

test.each([
  [null, {}, "INVALID_ARGUMENT", "an input must be"],
  [["a", "b", "c"], {}, "INVALID_ARGUMENT", "an input must be"],
  ["a", "b", "INVALID_ARGUMENT", "[text, pair]"],
  ["a", null, "INVALID_ARGUMENT", "options must be an object"],
  ["a", { offsets: "words" }, "INVALID_ARGUMENT", "offsets must be one of"],
  ["a b", { truncation: { maxLength: 1 } }, "INVALID_ARGUMENT", "leaves no room"],
  ["a b c", { truncation: { maxLength: 4, stride: 2 } }, "INVALID_ARGUMENT", "stride"],
  ["a", { padding: { length: 2 ** 31 } }, "LIMIT_EXCEEDED", "MAX_PADDED_LENGTH"],
])("%j with %j is refused, and the next call works", (input, options, code, part) => {
  expect(() => tokenizer.encode(input, options)).toThrow(failure(code, part));
  expect([...tokenizer.encodeIds("a")]).toEqual([2, 5, 3]);
});
