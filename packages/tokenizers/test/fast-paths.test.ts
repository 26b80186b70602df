import { TIKTOKEN_PATTERNS, Tokenizer } from "@pollen-ml/tokenizers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Backtracker } from "../src/regex/backtracker.js";
import { compile } from "../src/regex/compile.js";
import { parseOniguruma } from "../src/regex/oniguruma.js";
import { Program } from "../src/regex/program.js";
import { Scanner } from "../src/regex/scanner.js";
import { spellBytes } from "../src/text/byte-alphabet.js";
import { Text } from "../src/text/text.js";
import { anyText, trained, UNTRAINED } from "./fixtures.js";

function divide(pattern, text) {
  const loaded = new Text().load(text);
  const cuts = new Int32Array(2 * loaded.end + 2);
  return cuts.slice(0, pattern.divide(loaded, 0, loaded.end, cuts));
}

function expectSameCuts(source, texts) {
  const expression = parseOniguruma(source);
  const [fast, general] = [compile(expression), new Backtracker(new Program(expression))];
  for (const text of texts.filter(Boolean)) expect(divide(fast, text)).toEqual(divide(general, text));
  return fast;
}

const runsOf = (chars: string, maxRun: number) =>
  fc
    .array(fc.tuple(fc.constantFrom(...chars), fc.oneof(fc.constant(1), fc.integer({ min: 1, max: maxRun }))))
    .map((runs) => runs.map(([char, count]) => char.repeat(count)).join(""));

test.each(Object.entries(TIKTOKEN_PATTERNS))(
  "the scanner for %s cuts as the backtracker does",
  (_, source) => {
    const texts = fc.oneof(anyText, runsOf(" \t\r\n\u3000'slLſé1٣./蜜", 4), runsOf(" \na", 200));
    expect(expectSameCuts(source, fc.sample(texts, 2000))).toBeInstanceOf(Scanner);
  },
);

test("scanners for random patterns cut as the backtracker does", () => {
  const atom = fc.constantFrom("a", "b", "é", " ", "[ab]", "[^a]", String.raw`\s`, "(?:ab|a)", "(?:éb)");
  const piece = fc.tuple(atom, fc.constantFrom("", "", "+", "?", "*", "{2,3}", "+?"));
  const branch = fc
    .tuple(fc.array(piece, { minLength: 1, maxLength: 3 }), fc.constantFrom("", "", "(?!b)", "(?=é)", "$"))
    .map((parts) => parts.flat(2).join(""));
  const texts = fc.array(fc.oneof(runsOf("abé \n", 3), runsOf("ab ", 80)), { minLength: 8 });
  const property = fc.property(fc.array(branch, { minLength: 1, maxLength: 3 }), texts, (branches, list) => {
    expectSameCuts(branches.join("|"), list);
  });
  fc.assert(property, { numRuns: 300 });
});

/** BPE as it is defined: the pair of lowest rank merges, the leftmost of equals. */
function mergePlainly(symbols, merges) {
  const ranks = new Map(merges.map((pair, rank) => [pair.join(" "), rank]));
  for (let tokens = symbols; ; ) {
    const pairs = tokens.map((token, at) => ranks.get(`${token} ${tokens[at + 1]}`) ?? Infinity);
    const at = pairs.indexOf(Math.min(...pairs));
    if (at < 0 || pairs[at] === Infinity) return tokens;
    tokens = tokens.toSpliced(at, 2, tokens[at] + tokens[at + 1]);
  }
}

test.each([
  ["byteLevel", (word) => [...spellBytes(Buffer.from(word))]],
  ["llama", (word) => [...word]],
])("%s BPE, with its seams and caches, merges as the definition says", async (kind, symbolsOf) => {
  // Letters that share bytes, so that tokens begin and end inside characters.
  const alphabet = "あいもア花芳𠀀𠀁éa";
  const word = fc.string({ unit: fc.constantFrom(...alphabet), minLength: 1, maxLength: 60, size: "max" });
  const words = fc.array(word, { minLength: 5 });
  const property = fc.asyncProperty(words, words, fc.nat(80), async (corpus, unseen, count) => {
    const tokenizer = await UNTRAINED[kind].train([...alphabet, ...corpus], { vocabSize: 260 + count });
    const { merges } = tokenizer.toJSON().model;
    for (const text of [...unseen, ...corpus, ...unseen]) {
      const tokens = Array.from(tokenizer.encodeIds(text), (id) => tokenizer.idToToken(id));
      expect(tokens).toEqual(mergePlainly(symbolsOf(text), merges));
    }
  });
  await fc.assert(property, { numRuns: 40 });
});

test("the word cache starts over when full, and gives the same ids", async () => {
  const tokenizer = await trained("byteLevel");
  const wordsFrom = (first) =>
    Array.from({ length: 200_000 }, (_, index) => (first + index).toString(26))
      .join(" ")
      .replace(/\d/g, (digit) => "qrstuvwxyz"[digit]);
  const texts = [wordsFrom(0), wordsFrom(1e15)];
  for (const text of [...texts, texts[0]])
    expect(tokenizer.decode(tokenizer.encodeIds(text)) === text).toBe(true);
  const fresh = Tokenizer.fromJSON(tokenizer.toString());
  expect(tokenizer.encodeIds(texts[1]).join() === fresh.encodeIds(texts[1]).join()).toBe(true);
});

test("returned ids own their memory, which later calls leave alone", async () => {
  const tokenizer = await trained("byteLevel");
  const texts = [1, 10, 100, 3000].map((count) => " Bees carry pollen".repeat(count));
  const results = texts.flatMap((text) => [tokenizer.encodeIds(text), tokenizer.encode(text).ids]);
  const copies = results.map((ids) => ids.slice());
  for (const text of texts) tokenizer.encodeIds(text.toUpperCase());
  expect(results.map((ids) => new Uint32Array(ids.buffer))).toEqual(copies);
});
