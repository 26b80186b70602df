import {
  copyFileSync,
  existsSync,
  readdirSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { detectTask, embed, openModelFiles, taskOf } from "../src/index.js";
import { load, modules, near, tinyFolder } from "./harness.js";
import { MAX_LENGTH, writeTinyModel } from "./tiny-model.js";

const vectorOf = async (model) => Array.from((await embed(model, ["some text"])).vectors[0]);

test("pooling, normalisation, prompts and length come from the model's files", async () => {
  const files = {
    "modules.json": modules("Transformer", "Pooling", "Normalize"),
    "1_Pooling/config.json": { pooling_mode_cls_token: true, pooling_mode_mean_tokens: false },
    "sentence_bert_config.json": { max_seq_length: 20 },
    "tokenizer_config.json": { model_max_length: 30 },
    "config_sentence_transformers.json": { prompts: { query: "q " }, default_prompt_name: "query" },
  };
  const model = await load(tinyFolder({ files }));
  expect(model.description).toMatchObject({
    task: "embedding",
    pooling: ["cls"],
    normalize: true,
    maxLength: 20,
    notices: [],
  });
  expect(Math.hypot(...(await vectorOf(model)))).toBeCloseTo(1);
  expect(await vectorOf(model)).toEqual(
    near((await embed(model, ["q some text"], { prompt: "" })).vectors[0]),
  );
});

test("without pooling files it pools by mean and says so, unless told how", async () => {
  const folder = tinyFolder({ files: { "tokenizer_config.json": { model_max_length: 1e30 } } });
  expect((await load(folder)).description).toMatchObject({
    pooling: ["mean"],
    normalize: false,
    maxLength: MAX_LENGTH,
    notices: [expect.stringContaining("pooled by mean")],
  });
  expect((await load(folder, { pooling: "cls" })).description).toMatchObject({
    pooling: ["cls"],
    notices: [],
  });
});

test.each([
  [{ labels: ["relevance"] }, "reranking"],
  [{ labels: ["no", "yes"] }, "classification"],
  [{ config: { architectures: ["BertForMaskedLM"] } }, "embedding"],
])("%j is for %s", async (settings, task) => {
  const model = await load(tinyFolder(settings));
  expect([model.description.task, taskOf(model.info)]).toEqual([task, task]);
});

test.each(["BertForQuestionAnswering", "BertForTokenClassification"])("%s has no task here", async (name) => {
  expect(
    await detectTask(await openModelFiles(tinyFolder({ config: { architectures: [name] } }))),
  ).toBeUndefined();
});

test.each([
  [
    { config: { model_type: "deberta" } },
    /architecture 'deberta'.*optimum-cli export onnx --model .*tiny --task feature-extraction/,
  ],
  [{ config: { position_embedding_type: "relative_key" } }, /'relative_key' position embeddings/],
  [{ config: { hidden_size: 8 } }, /word_embeddings.weight' is \[\d+,16\], but config.json implies/],
  [{ config: { num_hidden_layers: 3 } }, /no weight 'bert.encoder.layer.2/],
  [{ config: { vocab_size: "many" } }, /'vocab_size' in config.json/],
  [
    { files: { "modules.json": modules("Transformer", "SpladePooling") } },
    /lists \[Transformer, SpladePooling\]/,
  ],
])("%j is refused with its cause", async (settings, message) => {
  await expect(load(tinyFolder(settings))).rejects.toThrow(message);
});

test("damaged files are named", async () => {
  const folder = tinyFolder();
  truncateSync(join(folder, "model.safetensors"), 9000);
  await expect(load(folder)).rejects.toThrow(/cannot read .*model.safetensors/);
  writeFileSync(join(folder, "config.json"), "{");
  await expect(load(folder)).rejects.toThrow(/config.json of .* is not JSON/);
});

test("a graph is built once, also for two loads at a time, and again for new weights", async () => {
  const folder = tinyFolder();
  const [first] = await Promise.all([load(folder), load(folder)]);
  const { ino, mtimeMs } = statSync(first.graphPath);
  expect(statSync((await load(folder)).graphPath)).toMatchObject({ ino, mtimeMs });

  const before = await vectorOf(first);
  writeTinyModel(folder, { seed: 2 });
  expect(await vectorOf(await load(folder))).not.toEqual(near(before));
  expect(existsSync(first.graphPath)).toBe(false);
});

test("another architecture runs from its own ONNX file, and a quantised one only by choice", async () => {
  const built = await load(tinyFolder());
  const folder = tinyFolder({ config: { model_type: "other" } });
  const graphs = dirname(built.graphPath);
  for (const name of readdirSync(graphs)) copyFileSync(join(graphs, name), join(folder, name));
  copyFileSync(built.graphPath, join(folder, "model_quantized.onnx"));
  expect(await vectorOf(await load(folder))).toEqual(near(await vectorOf(built)));

  rmSync(join(folder, "model.onnx"));
  await expect(load(folder)).rejects.toThrow("only in int8; choose them with --precision int8");
  expect((await load(folder, { precision: "int8" })).graphPath).toBe(join(folder, "model_quantized.onnx"));
});

test("int8 is built on request, and is close to fp32", async () => {
  const folder = tinyFolder();
  const [exact, rounded] = [
    await vectorOf(await load(folder)),
    await vectorOf(await load(folder, { precision: "int8" })),
  ];
  const error = Math.hypot(...exact.map((value, i) => value - rounded[i])) / Math.hypot(...exact);
  expect(error).toBeGreaterThan(1e-4);
  expect(error).toBeLessThan(0.05);
});

test("copies of a model have one fingerprint, which weights, pooling and tokenizer each change", async () => {
  const fingerprint = async (settings, options) => (await load(tinyFolder(settings), options)).fingerprint();
  const original = await fingerprint();
  expect(await fingerprint({}, { pooling: "mean" })).toBe(original);
  expect(await fingerprint({ seed: 2 })).not.toBe(original);
  expect(await fingerprint({}, { pooling: "cls" })).not.toBe(original);
  expect(await fingerprint({ files: { "tokenizer_config.json": { do_lower_case: false } } })).not.toBe(
    original,
  );
});
