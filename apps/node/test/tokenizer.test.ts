import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { expect, test } from "vitest";
import { pollen, scratch } from "./harness.js";

const TEXT = "Bees carry pollen.\r\n\n  蜜蜂は花粉を運ぶ 🐝\nno line end";

/** A folder with these files, and a `tokenizer.json` that pads and truncates as a model's often does. */
async function workspace(files = {}) {
  const cwd = scratch();
  const vocab = { "[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, bee: 4, "##s": 5, fly: 6 };
  const tokenizer = await Tokenizer.bertWordPiece({ vocab });
  tokenizer.truncation = { maxLength: 3 };
  tokenizer.padding = { length: 8 };
  await tokenizer.save(join(cwd, "tokenizer.json"));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  const run = (line, input) => pollen(["tokenizer", ...line.split(" ")], { cwd, input });
  const output = async (line, input) => {
    const { code, stdout, stderr } = await run(line, input);
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    return stdout;
  };
  return { cwd, run, output };
}

test("encode prints a line of ids for each line of files and standard input", async () => {
  const { output } = await workspace({ "a.txt": "\ufeffBees fly\r\n\r\n" });
  expect(await output("encode tokenizer.json a.txt -", "fly")).toBe("2 4 5 6 3\n2 3\n2 6 3\n");
  expect(JSON.parse(await output("encode . --text Bees --json --no-special-tokens --max-length 1"))).toEqual({
    ids: [4],
    tokens: ["bee"],
    offsets: [[0, 3]],
  });
});

test("decode reads ids in the usual spellings", async () => {
  const { output } = await workspace();
  expect(await output("decode .", '2 4 5 3\r\n\n[4, 6]\n{"ids": [6]}')).toBe("bees\n\nbee fly\nfly\n");
  expect(await output("decode . --text 2,4 --special-tokens --json")).toBe('{"text":"[CLS] bee"}\n');
});

test("count adds up the lines of each file, across the parts in which it is read", async () => {
  const { output } = await workspace({ "a.txt": "bees fly é\n".repeat(200_000), "b.txt": "bee\rbee" });
  expect(JSON.parse(await output("count . a.txt b.txt --json"))).toEqual({
    texts: 200_002,
    tokens: 1_200_006,
    longest: 6,
    files: [
      { file: "a.txt", texts: 200_000, tokens: 1_200_000, longest: 6 },
      { file: "b.txt", texts: 2, tokens: 6, longest: 3 },
    ],
  });
  expect(await output("count . b.txt --whole")).toBe(
    "FILE   TEXTS  TOKENS  LONGEST\nb.txt  1      4       4\n",
  );
});

test("a trained byte-level tokenizer gives a whole file back exactly", async () => {
  const { output } = await workspace({ "a.txt": TEXT });
  expect(await output("train a.txt -o new.json --vocab-size 270")).toBe("wrote 270 tokens to new.json\n");
  expect(await output("decode new.json --whole", await output("encode new.json a.txt --whole"))).toBe(TEXT);
});

test.each([
  ["--kind char-bpe", "BPE"],
  ["--kind sentencepiece-bpe", "BPE"],
  ["--kind wordpiece --cased", "WordPiece"],
  ["--kind unigram", "Unigram"],
  ["--kind wordlevel", "WordLevel"],
  ["--like .", "WordPiece"],
])("train %s learns from standard input", async (flags, type) => {
  const { cwd, output } = await workspace();
  const summary = JSON.parse(await output(`train ${flags} --special-token <x> --force --json`, TEXT));
  const tokenizer = await Tokenizer.fromPretrained(cwd);
  expect(summary).toEqual({ output: "tokenizer.json", vocabSize: tokenizer.vocabSize });
  expect([tokenizer.toJSON().model.type, tokenizer.idToToken(0)]).toEqual([type, "<x>"]);
  expect(tokenizer.decode(tokenizer.encodeIds("carry", { truncation: null }))).toBe("carry");
});

test.each([
  ["encode . none.txt", "there is no file none.txt"],
  ["encode . latin.txt", "latin.txt is not utf-8 text"],
  ["encode latin.txt --text a", "latin.txt cannot be read as a tokenizer.json"],
  ["encode ranks.tiktoken --text a", "needs --pattern"],
  ["count . .", "is a folder"],
  ["decode . --text 4 --text 99", 'line 2 of --text: "99" is not an id'],
  ["train -o new.json", "no text to train on"],
  ["train latin.txt", "tokenizer.json exists"],
])("%s fails with one line, and changes nothing", async (line, cause) => {
  const { cwd, run } = await workspace({ "latin.txt": Buffer.from("café noir", "latin1") });
  const before = readFileSync(join(cwd, "tokenizer.json"), "utf8");
  const { code, stderr } = await run(line);
  expect([code, stderr.trim().split("\n")]).toEqual([1, [expect.stringContaining(cause)]]);
  expect(readFileSync(join(cwd, "tokenizer.json"), "utf8")).toBe(before);
});

test("encode answers a line before the input ends, and stops quietly when its reader does", async () => {
  const { cwd } = await workspace();
  const command = [join(import.meta.dirname, "../bin/pollen.js"), "tokenizer", "encode", "."];
  const child = spawn(process.execPath, command, { cwd });
  const errors = child.stderr.toArray();
  child.stdin.write("fly\n");
  expect(String(await once(child.stdout, "data"))).toBe("2 6 3\n");
  await once(child.stdout.destroy(), "close");
  child.stdin.end("bee\n");
  expect([(await once(child, "close"))[0], await errors]).toEqual([0, []]);
});
