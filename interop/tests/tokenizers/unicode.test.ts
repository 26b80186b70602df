import { Tokenizer } from "@pollen-ml/tokenizers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compareWithHuggingFace } from "./hugging-face.js";
import { revealing, splitting } from "./revealing.js";
import { awkwardText } from "./texts.js";

/** Every character of the planes that Unicode has begun to fill, less the uniform runs of ideographs. */
const chars = Array.from({ length: 0x20400 }, (_, code) => code)
  .concat(
    Array.from({ length: 0x1800 }, (_, index) => [0x2b700 + index, 0x2f800 + index, 0xe0000 + index]).flat(),
  )
  .filter((code) => (code < 0x4f00 || code > 0x9e00) && (code < 0xd800 || code > 0xf800))
  .map((code) => String.fromCodePoint(code));

function inContext(before: string, after: string): string[] {
  return Array.from({ length: Math.ceil(chars.length / 512) }, (_, part) =>
    chars
      .slice(512 * part, 512 * (part + 1))
      .map((char) => before + char + after)
      .join(""),
  );
}

function expectSame(definition: string, inputs: string[]) {
  expect(compareWithHuggingFace([{ definition, inputs }])).toEqual({
    compared: inputs.length,
    differences: [],
  });
}

const bert = { clean_text: true, handle_chinese_chars: true, lowercase: true };

test.each(["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "BertNormalizer"])(
  "%s treats every character as Hugging Face does",
  (type) => {
    const normalizer = type === "BertNormalizer" ? { type, ...bert } : { type };
    expectSame(revealing({ normalizer }), inContext("", type.startsWith("NF") ? "\u0323" : ""));
  },
);

test("Precompiled finds the graphemes that Hugging Face does", async () => {
  const { normalizer } = (await Tokenizer.fromPretrained("google-t5/t5-small")).toJSON();
  expectSame(revealing({ normalizer }), inContext("²", ""));
});

test.each(["BertPreTokenizer", "Whitespace", "UnicodeScripts", "Digits"])(
  "%s cuts every character alike",
  (type) => {
    const pre_tokenizer = type === "Digits" ? { type, individual_digits: true } : { type };
    expectSame(splitting(pre_tokenizer), inContext("", ""));
  },
);

const split = (Regex: string) =>
  splitting({ type: "Split", pattern: { Regex }, behavior: "Isolated", invert: false });

test.each([
  "\\w+|\\s+",
  "[\\w]+|\\d+",
  "\\p{Word}+",
  "\\p{Lu}+|\\p{Ll}+|\\p{Lo}+|\\p{M}+|\\p{P}+|\\p{S}+",
  "\\p{Han}+|\\p{Latin}+|\\p{Arabic}+|\\p{Hiragana}+|\\p{Emoji}+|\\p{Common}+",
  "[[:punct:]]+|[[:upper:]]+|[[:alnum:]]+|[[:blank:]]+",
  "[[:graph:]]+|[[:print:]]+|[[:cntrl:]]+",
  "\\p{Punct}+|\\p{Lowercase_Letter}+|\\p{Decimal_Number}+|\\p{Other_Letter}+",
  "(?i)[a-zа-яǆσ]+",
])("the classes of %s have Oniguruma's members", (pattern) => expectSame(split(pattern), inContext("", "")));

test("random patterns match as in Oniguruma", () => {
  const atom = fc.constantFrom(
    ..."abst é.",
    "\\s",
    "\\S",
    "\\w",
    "\\d",
    "\\n",
    "[^a]",
    "[a-t]",
    "\\p{L}",
    "\\R",
    "\\X",
  );
  const anchor = fc.constantFrom(
    "^",
    "$",
    "\\b",
    "\\B",
    "\\A",
    "\\z",
    "\\Z",
    "\\G",
    "(?<=a)",
    "(?<!\\s)",
    "(?!\\S)",
  );
  const quantifier = fc.constantFrom(
    "",
    "",
    "",
    "?",
    "*",
    "+",
    "??",
    "*?",
    "+?",
    "?+",
    "++",
    "{2}",
    "{2}?",
    "{1,3}",
    "{2}+",
  );
  const { choice } = fc.letrec((tie) => ({
    group: fc
      .tuple(fc.constantFrom("(", "(?:", "(?>", "(?i:", "(?m:"), tie("choice"))
      .map(([open, body]) => `${open}${body})`),
    item: fc.oneof(
      { maxDepth: 2 },
      { arbitrary: fc.tuple(atom, quantifier).map((parts) => parts.join("")), weight: 7 },
      { arbitrary: anchor, weight: 1 },
      {
        arbitrary: fc.tuple(tie("group"), fc.constantFrom("", "?", "??")).map((parts) => parts.join("")),
        weight: 1,
      },
    ),
    choice: fc
      .array(fc.array(tie("item"), { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 3 })
      .map((branches) => branches.map((items) => items.join("")).join("|")),
  }));
  const inputs = [
    ...fc.sample(awkwardText, 10),
    ...fc.sample(fc.string({ unit: fc.constantFrom(..."aabst é\n1") }), 30),
  ];
  const jobs = fc
    .sample(fc.noBias(choice), 800)
    .map((pattern) => ({ definition: split(pattern as string), inputs }));
  const { compared, differences } = compareWithHuggingFace(jobs);
  // Oniguruma refuses to repeat a group that may be only an anchor.
  expect(differences.filter((text) => !text.includes("target of repeat operator is invalid"))).toEqual([]);
  expect(compared).toBeGreaterThan(0.9 * jobs.length * inputs.length);
});
