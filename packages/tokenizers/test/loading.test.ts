import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { TIKTOKEN_PATTERNS, Tokenizer } from "@pollen-ml/tokenizers";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { CORPUS, failure, KINDS, letters, scratch, trained } from "./fixtures.js";

const model = { type: "BPE", vocab: { a: 0, b: 1, ab: 2 }, merges: ["a b"] };

function folderWith(files) {
  const folder = scratch();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

test.each(KINDS)("%s is the same after saving, with or without the model's type", async (kind) => {
  const tokenizer = await trained(kind);
  tokenizer.truncation = { maxLength: 20, stride: 2 };
  tokenizer.padding = { length: 24 };
  tokenizer.addTokens(["nest."]);
  const path = join(scratch(), "new", "tokenizer.json");
  await tokenizer.save(path);
  const json = tokenizer.toJSON();
  const untyped = Tokenizer.fromJSON({ ...json, model: { ...json.model, type: undefined } });
  for (const loaded of [await Tokenizer.fromFile(path), untyped]) {
    for (const text of CORPUS) expect(loaded.encode(text).toJSON()).toEqual(tokenizer.encode(text).toJSON());
  }
});

test("any vocabulary reads as JSON.parse reads it, with a BOM and any spacing", () => {
  const tokens = fc.uniqueArray(fc.oneof(fc.string(), fc.string({ unit: "binary" })));
  const property = fc.property(tokens, fc.constantFrom("", "\t", "\r\n "), (list, indent) => {
    const entries = list.map((token, index) => [token, 3 * index] as const);
    const json = { model: { type: "WordLevel", vocab: Object.fromEntries(entries) } };
    expect(Tokenizer.fromJSON(`\ufeff${JSON.stringify(json, null, indent)}`).getVocab()).toEqual(
      new Map(entries),
    );
  });
  fc.assert(property);
});

test("a file that is cut short or has a wrong byte works or gets a coded error", async () => {
  const files = await Promise.all(KINDS.map(async (kind) => Buffer.from((await trained(kind)).toString())));
  const damage = fc.tuple(fc.constantFrom(...files), fc.noBias(fc.nat()), fc.noBias(fc.nat(255)));
  const property = fc.property(damage, ([file, place, byte]) => {
    const at = place % (file.length - 2);
    expect(() => Tokenizer.fromJSON(file.subarray(0, at))).toThrow(failure("INVALID_ARGUMENT", "damaged"));
    try {
      const tokenizer = Tokenizer.fromJSON(file.with(at, byte));
      tokenizer.decode(tokenizer.encode(CORPUS.join("")).ids);
    } catch (error) {
      expect(error.name).toBe("PollenError");
    }
  });
  fc.assert(property, { numRuns: 300 });
});

test.each([
  [{}, "model is missing"],
  [{ model: { ...model, type: "Magic" } }, "model.type must be one of"],
  [{ model: { ...model, merges: ["a c"] } }, "model.merges[0] needs 'c'"],
  [{ model: { ...model, vocab: { a: -1 } } }, "model.vocab is damaged"],
  [{ model: { ...model, dropout: 2 } }, "model.dropout"],
  [
    { model, normalizer: { type: "Sequence", normalizers: [{ type: "Rot13" }] } },
    "normalizer.normalizers[0].type",
  ],
  [
    { model, normalizer: { type: "Precompiled", precompiled_charsmap: "!" } },
    "precompiled_charsmap is damaged",
  ],
  [{ model, pre_tokenizer: { type: "Split", pattern: { Regex: "(" } } }, "pre_tokenizer.pattern.Regex"],
  [{ model, added_tokens: [{ content: 1 }] }, "added_tokens[0].content must be a string"],
])("%j names its field", (json, part) => {
  expect(() => Tokenizer.fromJSON(json)).toThrow(failure("INVALID_ARGUMENT", part));
});

test("a vocabulary that is not UTF-8 is refused", () => {
  const file = Buffer.from('{"model": {"type": "Unigram", "vocab": [["caf\xe9", -1]]}}', "latin1");
  expect(() => Tokenizer.fromJSON(file)).toThrow(failure("INVALID_ARGUMENT", "model.vocab is damaged"));
});

test("a huge id is refused before a table is made for it", () => {
  const json = { model: { type: "WordLevel", vocab: { a: 4e9 } } };
  expect(() => Tokenizer.fromJSON(json)).toThrow(failure("LIMIT_EXCEEDED", "MAX_TOKEN_ID"));
});

test("a folder of older files loads, as Windows saves them too", async () => {
  const bert = await Tokenizer.fromPretrained(
    folderWith({
      "vocab.txt": "\ufeff[UNK]\r\n[CLS]\r\n[SEP]\r\nBee\r\n##s\r\n",
      "tokenizer_config.json": '{"do_lower_case": false}',
    }),
  );
  expect([...bert.encodeIds("Bees bees")]).toEqual([1, 3, 4, 0, 2]);
  const gpt2 = await Tokenizer.fromPretrained(
    folderWith({ "vocab.json": '{"a": 0, "Ġ": 1, "Ġa": 2}', "merges.txt": "\ufeff#version: 0.2\r\nĠ a\r\n" }),
  );
  expect([...gpt2.encodeIds("a a")]).toEqual([0, 2]);
  await expect(Tokenizer.fromPretrained(scratch())).rejects.toEqual(
    failure("NOT_FOUND", "no tokenizer.json"),
  );
});

test("a rank file loads with its special tokens", async () => {
  const ranks = Buffer.from(
    ["a", "b", " ", "ab", " ab"].map((token, rank) => `${btoa(token)} ${rank}\r\n`).join(""),
  );
  const options = { pattern: TIKTOKEN_PATTERNS.cl100k, specialTokens: { "<|end|>": 9 } };
  expect([...(await Tokenizer.fromTiktoken(ranks, options)).encodeIds("aba abb<|end|>")]).toEqual([
    3, 0, 4, 1, 9,
  ]);
  await expect(Tokenizer.fromTiktoken(Buffer.from("YQ== 0\nnonsense"), options)).rejects.toThrow("line 2");
});

test("a URL is downloaded once", async () => {
  const text = (await letters()).toString();
  const asked = [];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    response.writeHead(url === "/tokenizer.json" ? 200 : 404).end(text);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  const options = { cacheDirectory: scratch() };
  const load = (name) => Tokenizer.fromFile(`http://127.0.0.1:${server.address().port}/${name}`, options);

  for (const _ of [1, 2]) expect((await load("tokenizer.json")).toString()).toBe(text);
  await expect(load("other.json")).rejects.toEqual(failure("NOT_FOUND", "404"));
  expect(asked).toEqual(["/tokenizer.json", "/other.json"]);
});
