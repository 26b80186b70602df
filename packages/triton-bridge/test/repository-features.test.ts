import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { ModelRegistry } from "@pollen-ml/model-runtime";
import { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import { fromValues, toValues } from "@pollen-ml/tensor-serialization";
import { expect, onTestFinished, test, vi } from "vitest";
import { ModelRepository, RepositoryWatcher } from "../src/repository/index.js";

const tensor = (role, name, dims, more = "") =>
  `${role} { name: "${name}" data_type: TYPE_INT32 dims: [${dims}] ${more} }`;
const XY = tensor("input", "x", 1) + tensor("output", "y", 1);
const row = (...values) => fromValues("INT32", [1, values.length], values);
const eventually = (check) => vi.waitFor(check, { timeout: 40_000, interval: 10 });

function onnx(build) {
  const graph = new OnnxGraph("test");
  build(graph);
  return graph.toBytes();
}
const times = (factor) =>
  onnx((graph) =>
    graph.output(
      "y",
      "INT32",
      ["n", 1],
      graph.node("Mul", [graph.input("x", "INT32", ["n", 1]), graph.constant("INT32", factor)]),
    ),
  );
const js = (body, more = "") =>
  `import { sample } from "@pollen-ml/triton-bridge"; ${more}; export default ${body};`;

function repository(files, options = {}) {
  const root = mkdtempSync(join(tmpdir(), "pollen-repository-"));
  function write(path, content) {
    writeFileSync(join(root, ".part"), content);
    mkdirSync(dirname(join(root, path)), { recursive: true });
    renameSync(join(root, ".part"), join(root, path));
  }
  for (const [path, content] of Object.entries(files)) write(path, content);
  const source = new ModelRepository(root, options);
  const registry = new ModelRegistry([source]);
  onTestFinished(() => registry.stop().then(() => rmSync(root, { recursive: true })));
  const ask = async (x, more) =>
    toValues((await registry.get("m").infer({ inputs: { x }, ...more })).outputs.y);
  return { root, source, registry, write, ask, load: (more) => registry.load("m", more) };
}

test("an ONNX model gets its controls and its state, which starts from a file", async () => {
  const { load, ask, registry } = repository({
    "m/1/model.onnx": onnx((graph) => {
      const [x, before, end] = ["x", "before", "end"].map((name) => graph.input(name, "INT32", ["n", 1]));
      graph.output("after", "INT32", ["n", 1], graph.node("Add", [x, before]));
      graph.output("y", "INT32", ["n", 1], graph.node("Mul", ["after", end]));
    }),
    "m/initial_state/hundred": new Uint8Array(Int32Array.of(100).buffer),
    "m/config.pbtxt": `max_batch_size: 4 ${XY} sequence_batching { max_sequence_idle_microseconds: 60000000
      control_input { name: "end" control { kind: CONTROL_SEQUENCE_END int32_false_true: [1, -1] } }
      state { input_name: "before" output_name: "after" data_type: TYPE_INT32 dims: [1]
        initial_state { data_type: TYPE_INT32 dims: [1] data_file: "hundred" } } }`,
  });
  await load();
  const run = (id) =>
    Promise.all(
      [0, 1, 2].map((turn) => ask(row(id), { sequence: { id, start: turn === 0, end: turn === 2 } })),
    );
  expect((await Promise.all([run(1), run(10)])).flat(2)).toEqual([101, 102, -103, 110, 120, -130]);
  expect(registry.get("m").info).toMatchObject({ inputs: [{ name: "x" }], outputs: [{ name: "y" }] });
  expect(registry.get("m").statistics.executionCount).toBeLessThan(6);
});

test.each([
  ["ELEMENT_COUNT", ["n"], [2, 3]],
  ["ACCUMULATED_ELEMENT_COUNT", ["n"], [2, 5]],
  ["ACCUMULATED_ELEMENT_COUNT_WITH_ZERO", ["n"], [0, 2, 5]],
  ["MAX_ELEMENT_COUNT_AS_SHAPE", ["n"], [0, 0, 0]],
  ["ITEM_SHAPE", ["n", 1], [2, 3]],
  ["ITEM_SHAPE_FLATTEN", ["n"], [2, 3]],
])("ragged inputs share a batch with BATCH_%s, and the output is scattered", async (kind, shape, values) => {
  const { load, ask } = repository({
    // Adds to each element a number that tells the values of the batch input apart.
    "m/1/model.onnx": onnx((graph) => {
      const shifted = graph.node("Add", [graph.input("extra", "INT32", shape), graph.constant("INT32", 2)]);
      const product = graph.node("ReduceProd", [shifted], { keepdims: 0 });
      graph.output("y", "INT32", ["all"], graph.node("Add", [graph.input("x", "INT32", ["all"]), product]));
    }),
    "m/config.pbtxt": `max_batch_size: 4 dynamic_batching {} ${tensor("input", "x", -1, "allow_ragged_batch: true")} ${tensor("output", "y", -1)}
      batch_input { kind: BATCH_${kind} target_name: "extra" data_type: TYPE_INT32 source_input: "x" }
      batch_output { kind: BATCH_SCATTER_WITH_INPUT_SHAPE target_name: "y" source_input: "x" }`,
  });
  await load();
  const added = values.reduce((product, value) => product * (value + 2), 1);
  const rows = [
    [1, 2],
    [3, 4, 5],
  ];
  expect(await Promise.all(rows.map((each) => ask(row(...each))))).toEqual(
    rows.map((each) => each.map((value) => value + added)),
  );
});

test("an optional ONNX input takes its initializer when it is left out", async () => {
  const { load, registry, ask } = repository({
    "m/1/model.onnx": onnx((graph) => {
      graph.output(
        "y",
        "INT32",
        [1, 1],
        graph.node(
          "Add",
          ["x", "k"].map((name) => graph.input(name, "INT32", [1, 1])),
        ),
      );
      graph.defaultValue("k", row(40));
    }),
    "m/config.pbtxt": tensor("input", "x", [1, 1]) + tensor("input", "k", [1, 1], "optional: true"),
  });
  await load();
  expect(await ask(row(2))).toEqual([42]);
  expect((await registry.get("m").infer({ inputs: { x: row(2), k: row(1) } })).outputs.y).toEqual(row(3));
});

test("a module describes itself, is initialised, and is replaced when its worker dies", async () => {
  const specs = (name) => JSON.stringify([{ name, dtype: "INT32", shape: [1] }]);
  const inferFunc = "sample(({ x }) => (x.data[0] < 0 ? process.exit(3) : { y: x.data[0] + offset }))";
  const { load, ask } = repository({
    "m/1/model.js": js(
      `{ inputs: ${specs("x")}, outputs: ${specs("y")}, inferFunc: ${inferFunc} }`,
      "let offset; export function initialize({ config }) { offset = config.maxBatchSize; }",
    ),
  });
  await load();
  expect(await ask(row(1))).toEqual([5]);
  await expect(ask(row(-1))).rejects.toMatchObject({ code: "UNAVAILABLE" });
  expect(await ask(row(2))).toEqual([6]);
});

test("each sequence stays with one instance of a module", async () => {
  const { load, ask } = repository({
    "m/1/model.js": js("sample(() => ({ y: threadId }))", 'import { threadId } from "node:worker_threads"'),
    "m/config.pbtxt": `max_batch_size: 4 ${XY} instance_group { count: 2 } sequence_batching { max_sequence_idle_microseconds: 60000000 }`,
  });
  await load();
  const threadsOf = async (id) =>
    new Set(
      (
        await Promise.all(
          [0, 1, 2, 3].map((turn) => ask(row(1), { sequence: { id, start: !turn, end: false } })),
        )
      ).flat(),
    );
  const threads = await Promise.all([1, 2, 3].map(threadsOf));
  expect(threads.map(({ size }) => size)).toEqual([1, 1, 1]);
  expect(new Set(threads.flatMap((set) => [...set])).size).toBe(2);
});

test("a sequence whose worker has died is refused, not answered without its past", async () => {
  const { load, ask } = repository({
    "m/1/model.js": js(
      "sample(({ x }) => (x.data[0] < 0 ? process.exit(3) : { y: (total += x.data[0]) }))",
      "let total = 0",
    ),
    "m/config.pbtxt": `max_batch_size: 4 ${XY} sequence_batching { max_sequence_idle_microseconds: 60000000 }`,
  });
  await load();
  const step = (id, x, start = false) => ask(row(x), { sequence: { id, start, end: false } });
  await step(1, 5, true);
  await expect(step(2, -1, true)).rejects.toThrow("worker died");
  await expect(step(1, 1)).rejects.toThrow("start it again");
  expect([await step(1, 5, true), await step(1, 1)]).toEqual([[5], [6]]);
});

test("a module's generator is told when its caller leaves, so the model can stop", async () => {
  const body =
    "sample(async function* (_, { request }) { yield { y: 1 }; await once(request.signal, 'abort'); })";
  const { load, registry } = repository({
    "m/1/model.js": js(body, 'import { once } from "node:events"'),
    "m/config.pbtxt": `max_batch_size: 1 ${XY} model_transaction_policy { decoupled: true }`,
  });
  await load();
  for await (const { outputs } of registry.get("m").stream({ inputs: { x: row(1) } })) {
    expect(outputs.y).toEqual(row(1));
    break;
  }
  await registry.unload("m");
});

test("polling reloads under load with no request dropped, keeps the old model on a failure, and unloads", async () => {
  const { root, source, registry, write, load, ask } = repository({ "m/1/model.onnx": times(1) });
  const warnings = [];
  const watcher = new RepositoryWatcher(source, registry, {
    intervalMs: 10,
    onWarning: (text) => warnings.push(text),
  });
  onTestFinished(() => watcher.stop());
  await watcher.start();
  await load();
  async function callUntil(expected) {
    while ((await ask(row(1)))[0] !== expected);
  }
  const callers = Promise.all(Array.from({ length: 8 }, () => callUntil(2)));
  write("m/2/model.onnx", times(2));
  await callers;
  write("m/3/model.onnx", "not a model");
  await eventually(() => expect(warnings.join()).toContain("m/3/model.onnx"));
  expect([await ask(row(1)), registry.ready]).toEqual([[2], true]);
  renameSync(join(root, "m"), join(root, ".gone"));
  await eventually(() => expect(registry.find("m")).toBeUndefined());
});

test("a caller's files may be a new ONNX model, but not code, and stay in their folder", async () => {
  const { load, ask } = repository({});
  await load({ config: "{}", files: { "1/model.onnx": times(3) } });
  expect(await ask(row(2))).toEqual([6]);
  await expect(load({ config: "{}", files: { "1/model.js": Buffer.from("") } })).rejects.toThrow("not code");
  await expect(load({ config: "{}", files: { "../outside": Buffer.from("") } })).rejects.toThrow(
    "inside the model's folder",
  );
});

test("a caller's ONNX file cannot take its weights from outside its folder", async () => {
  const { root, load, ask } = repository({ secret: new Uint8Array(Int32Array.of(7).buffer) });
  const upload = (location, more) => {
    const model = onnx((graph) => {
      const weights = graph.initializer("w", { dtype: "INT32", shape: [1], location, offset: 0, length: 4 });
      graph.output("y", "INT32", ["n", 1], graph.node("Mul", [graph.input("x", "INT32", ["n", 1]), weights]));
    });
    return load({ config: "{}", files: { "1/model.onnx": model, ...more } });
  };
  for (const location of [join(root, "secret"), `../../${basename(root)}/secret`])
    await expect(upload(location)).rejects.toThrow("cannot load");
  await upload("weights", { "1/weights": new Uint8Array(Int32Array.of(3).buffer) });
  expect(await ask(row(2))).toEqual([6]);
});

const ensemble = (step) =>
  `platform: "ensemble" max_batch_size: 4 ${XY} ensemble_scheduling { step { model_name: "${step}" model_version: -1
    input_map { key: "x" value: "x" } output_map { key: "y" value: "y" } } }`;
const warmUp = (input) =>
  `model_warmup { name: "w" inputs { key: "x" value { data_type: TYPE_INT32 dims: 1 ${input} } } }`;
const withGraph = (config) => ({
  "m/1/model.onnx": times(1),
  "m/config.pbtxt": `max_batch_size: 4 ${config}`,
});

test.each([
  ["its step 'absent' is not available", { "m/config.pbtxt": ensemble("absent") }],
  ["would call itself", { "m/config.pbtxt": ensemble("n"), "n/config.pbtxt": ensemble("m") }],
  ["model.js beside it", { "m/1/model.py": "", "m/config.pbtxt": 'backend: "python"' }],
  ["cannot load", { "m/1/model.js": "export default (", "m/config.pbtxt": XY }],
  ["inputs and outputs must be given", { "m/1/model.js": js("() => []") }],
  ["warm-up 'w' failed: cannot read 'absent'", withGraph(XY + warmUp('input_data_file: "absent"'))],
  ["inside the model's folder", withGraph(tensor("output", "y", 1, 'label_filename: "../labels"'))],
  ["MAX_MADE_UP_ELEMENTS", withGraph(XY + warmUp("dims: 1000000000 random_data: true"))],
  ["cannot take the shape [2]", withGraph(tensor("input", "x", 1, "reshape { shape: 2 }"))],
  ["with an initializer", withGraph(tensor("input", "x", 1, "optional: true"))],
  ["response_cache cannot be used", withGraph(`${XY} sequence_batching {} response_cache { enable: true }`)],
  ["CUDA provider is not available", withGraph("instance_group { kind: KIND_GPU }")],
])("a load fails with: %s", async (message, files) => {
  await expect(repository(files).load()).rejects.toThrow(message);
});

test("the device reaches a model unless its config names a kind", async () => {
  await expect(repository(withGraph(XY), { device: "cuda" }).load()).rejects.toThrow(
    "CUDA provider is not available",
  );
  const { load, ask } = repository(
    withGraph(`${XY} instance_group { kind: KIND_CPU } ${warmUp("random_data: true")}`),
    { device: "cuda" },
  );
  await load();
  expect(await ask(row(4))).toEqual([4]);
});
