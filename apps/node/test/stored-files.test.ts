// Files that users write, as editors really save them.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { expect, test } from "vitest";
import { exampleModels, pollen, scratch, serve } from "./harness.js";

function repositoryWithLabels(labels) {
  const repository = scratch();
  cpSync(exampleModels, repository, { recursive: true });
  const config = join(repository, "add_sub/config.pbtxt");
  writeFileSync(
    config,
    readFileSync(config, "utf8").replace('"add",', '"add", label_filename: "labels.txt",'),
  );
  writeFileSync(join(repository, "add_sub/labels.txt"), labels);
  return repository;
}

test("labels lose a byte-order mark, line ends and trailing spaces", async () => {
  const node = await serve([repositoryWithLabels("\uFEFFtabby cat \r\ncafé\r\n")]);
  const inputs = ["a", "b"].map((name) => ({ name, datatype: "FP32", shape: [1, 2], data: [2, 1] }));
  const body = JSON.stringify({ inputs, outputs: [{ name: "add", parameters: { classification: 2 } }] });
  const reply = await (await fetch(`${node.http}/v2/models/add_sub/infer`, { method: "POST", body })).json();
  expect(reply.outputs[0].data).toEqual(["4.000000:0:tabby cat", "2.000000:1:café"]);
});

test("labels and vocabularies in another encoding are refused, not garbled", async () => {
  const latin1 = Buffer.from("[CLS]\n[SEP]\ncafé\n", "latin1");
  const { code, stderr } = await pollen(["serve", repositoryWithLabels(latin1), "--data-dir", scratch()]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("labels.txt is not UTF-8")]);
  await expect(Tokenizer.bertWordPiece({ vocab: latin1 })).rejects.toThrow("not UTF-8");
});

test.each(["\r", "\r\n", " \n", "\n \n"])("merges may end their lines with %j", async (end) => {
  const merges = Buffer.from(["#version: 0.2", "b e", "be e", ""].join(end));
  const tokenizer = await Tokenizer.byteLevelBpe({ vocab: { b: 0, e: 1, be: 2, bee: 3 }, merges });
  expect([...tokenizer.encodeIds("bee")]).toEqual([3]);
});
