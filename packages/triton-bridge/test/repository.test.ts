import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ModelRegistry } from "@pollen-ml/model-runtime";
import { expect, onTestFinished, test } from "vitest";
import { servedConfig } from "../src/assembly/served-config.js";
import { ModelRepository } from "../src/repository/index.js";

const addSubFile = join(import.meta.dirname, "../../../examples/models/add_sub/1/model.onnx");
const tensors = (role, ...names) =>
  `${role} [${names.map((name) => `{ name: "${name}" data_type: TYPE_FP32 dims: [4] }`)}]`;
const complete = `max_batch_size: 16 ${tensors("input", "a", "b")} ${tensors("output", "add")}`;

/** A registry over a repository with the one model `m`. */
function repository(config, versions = ["1"]) {
  const root = mkdtempSync(join(tmpdir(), "pollen-repository-"));
  mkdirSync(join(root, "m"));
  for (const version of versions) cpSync(addSubFile, join(root, "m", version, "model.onnx"));
  if (config !== undefined) writeFileSync(join(root, "m/config.pbtxt"), config);
  const warnings = [];
  const registry = new ModelRegistry([
    new ModelRepository(root, { onWarning: (text) => warnings.push(text) }),
  ]);
  onTestFinished(() => registry.stop().then(() => rmSync(root, { recursive: true })));
  const load = (options) => registry.load("m", options).then(() => servedConfig(registry.get("m")));
  return { registry, warnings, load };
}

test("a missing config is completed from the file", async () => {
  expect(await repository().load()).toMatchObject({
    name: "m",
    platform: "onnxruntime_onnx",
    max_batch_size: 1024,
    dynamic_batching: {},
    input: ["a", "b"].map((name) => ({ name, data_type: "TYPE_FP32", dims: [-1] })),
    output: [{ name: "add" }, { name: "sub" }],
  });
});

test("a complete config is served as it stands, and a load may override it", async () => {
  const { load, warnings } = repository(complete);
  const config = await load();
  expect(config).toMatchObject({
    max_batch_size: 16,
    input: [{ dims: [4] }, { dims: [4] }],
    output: [{ name: "add" }],
  });
  expect([config.dynamic_batching, ...warnings]).toEqual([undefined]);
  expect(await load({ config: '{"max_batch_size":0}' })).toMatchObject({
    max_batch_size: 0,
    input: [{ dims: [-1, -1] }, {}],
  });
});

test.each([
  ["", ["10"]],
  ["version_policy { latest { num_versions: 2 } }", ["10", "9"]],
  ["version_policy { all {} }", ["10", "9", "1"]],
  ["version_policy { specific { versions: [1] } }", ["1"]],
])("versions under '%s' are %j", async (config, served) => {
  const { registry, load } = repository(config, ["1", "9", "10", "011", "backup"]);
  await load();
  expect(registry.versions("m").map(({ info }) => info.version)).toEqual(served);
});

test("fields that have no effect are named", async () => {
  const { load, warnings } = repository(
    'optimization { cuda { graphs: true } } parameters { key: "colour" value { string_value: "red" } }',
  );
  expect((await load()).parameters).toEqual({ colour: { string_value: "red" } });
  expect(warnings).toEqual([
    "model 'm': these config fields have no effect: optimization.cuda.graphs, parameters.colour",
  ]);
});

test.each([
  ['backend: "pytorch"', "the backend 'pytorch' is not supported"],
  [
    'batch_input { kind: BATCH_ELEMENT_COUNT target_name: "n" }',
    "the config names 'n', which the model file does not have",
  ],
  ['name: "other"', "the config is named 'other', but its folder is 'm'"],
  ["version_policy { specific { versions: [2] } }", "version_policy asks for [2]"],
  ['default_model_filename: "../1/model.onnx"', "must be a name without a folder"],
  ["dynamic_batching { priority_levels: 2 }", "default_priority_level must be from 1 to 2"],
  [complete.replace("TYPE_FP32", "TYPE_INT32"), "input 'a' is declared as INT32 [-1,4]"],
])("a config that cannot be served fails by name: %s", async (config, message) => {
  await expect(repository(config).load()).rejects.toThrow(message);
});

test("a name never becomes a path", async () => {
  await expect(repository().registry.load("m/../m")).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("an order that is not kept is named, and so are GPUs on the CPU", async () => {
  const { load, warnings } = repository(
    "dynamic_batching { preserve_ordering: true } instance_group { count: 1 gpus: [0] }",
  );
  expect((await load()).instance_group).toMatchObject([{ kind: "KIND_CPU" }]);
  expect(warnings.join()).toMatch(/dynamic_batching.preserve_ordering/);
  expect(warnings.join()).toMatch(/instance_group.gpus/);
});
