import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { describe, expect, test } from "vitest";
import { CORPUS, failure, KINDS, scratch, trained, UNTRAINED } from "./fixtures.js";

test("BPE merges the most frequent pair first, and of equals the one with the lowest ids", async () => {
  const untrained = Tokenizer.fromJSON({
    pre_tokenizer: { type: "Whitespace" },
    model: { type: "BPE", vocab: {}, merges: [] },
  });
  const tokenizer = await untrained.train(["hug hug hug pug pug bun bun"], { minFrequency: 2 });
  const merges = tokenizer.toJSON().model.merges.map((pair) => pair.join(" "));
  expect(merges).toEqual(["u g", "h ug", "b u", "p ug", "bu n"]);
});

describe.each(KINDS)("%s", (kind) => {
  test("learns the same from a list and from a stream, with progress", async () => {
    async function* stream() {
      yield CORPUS[0];
      yield CORPUS.slice(1);
    }
    const reports = [];
    const onProgress = (report) => reports.push(report);
    const tokenizer = await UNTRAINED[kind].train(stream(), { vocabSize: 480, onProgress });
    expect(tokenizer.toString()).toBe((await trained(kind)).toString());
    expect(tokenizer.vocabSize).toBeLessThanOrEqual(480);
    expect(reports[0]).toEqual({ phase: "reading", done: CORPUS.join("").length });
    expect(reports.at(-1)).toMatchObject({ phase: "learning", done: reports.at(-1).total });
  });

  test("gives special tokens the first ids", async () => {
    const tokenizer = await UNTRAINED[kind].train(CORPUS, { specialTokens: ["<x>", "<y>"] });
    expect([...tokenizer.encodeIds("<y><x>", { addSpecialTokens: false })]).toEqual([1, 0]);
  });
});

test("files are read by lines, across the parts in which they arrive", async () => {
  const path = join(scratch(), "corpus.txt");
  const lines = Array(2000).fill([CORPUS[0], CORPUS[4]]).flat();
  writeFileSync(path, `\ufeff${lines.join("")}last`);
  const fromFile = await UNTRAINED.llama.trainFromFiles([path]);
  expect(fromFile.toString()).toBe((await UNTRAINED.llama.train([...lines, "last"])).toString());
});

test("a missing file, another encoding and a bad option are named", async () => {
  const path = join(scratch(), "corpus.txt");
  await expect(UNTRAINED.bert.trainFromFiles([path])).rejects.toEqual(failure("NOT_FOUND", path));
  writeFileSync(path, "café au lait", "latin1");
  await expect(UNTRAINED.bert.trainFromFiles([path])).rejects.toEqual(failure("INVALID_ARGUMENT", "utf-8"));
  await expect(UNTRAINED.bert.train(CORPUS, { vocabSize: -1 })).rejects.toThrow("vocabSize");
});

test("an endless corpus stops on a signal", async () => {
  const stopping = new AbortController();
  function* endless() {
    for (;;) yield CORPUS;
  }
  const options = { signal: stopping.signal, onProgress: () => stopping.abort() };
  await expect(UNTRAINED.bert.train(endless(), options)).rejects.toMatchObject({ code: "CANCELLED" });
});
