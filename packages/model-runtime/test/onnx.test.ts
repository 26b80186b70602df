import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { fromValues, Tensor, toValues } from "@pollen-ml/tensor-serialization";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { ComputePool, loadOnnxModel } from "../src/index.js";
import { OnnxGraph } from "../src/onnx-graph/index.js";

const folder = mkdtempSync(join(tmpdir(), "pollen-onnx-"));
afterAll(() => rmSync(folder, { recursive: true }));

/** Saves a graph from `x` to `y`. */
async function save(name, build, { from = "FP32", to = from, shape = ["batch", "width"] } = {}) {
  const graph = new OnnxGraph(name);
  graph.output("y", to, shape, build(graph, graph.input("x", from, shape)));
  const path = join(folder, `${name}.onnx`);
  await graph.save(path);
  return path;
}

async function load(path, options) {
  const model = await loadOnnxModel(path, options);
  onTestFinished(() => model.stop());
  return model;
}

function watchWorkers() {
  const workers = [];
  const add = (worker) => workers.push(worker);
  process.on("worker", add);
  onTestFinished(() => process.off("worker", add));
  return workers;
}

const identity = (graph, x) => graph.node("Identity", [x]);
const negate = (graph, x) => graph.node("Neg", [x]);
const call = async (model, values, dtype = "FP32") =>
  toValues((await model.infer({ inputs: { x: fromValues(dtype, [1, values.length], values) } })).outputs.y);

/** Multiplies by a square matrix of ones. */
const dense = (size) => (graph, x) => {
  const weights = new Tensor("FP32", [size, size], new Float32Array(size * size).fill(1));
  return graph.node("MatMul", [x, graph.initializer("weights", weights)]);
};

test("64 callers share batches and each gets its own rows", async () => {
  const model = await load(await save("negate", negate));
  expect(model.info).toMatchObject({
    name: "negate",
    maxBatchSize: 1024,
    inputs: [{ name: "x", shape: [-1, -1] }],
  });
  const caller = async (id) => {
    for (let round = 1; round <= 10; round++) {
      const values = Array(1 + (id % 3)).fill(id * 100 + round);
      expect(await call(model, values)).toEqual(values.map((value) => -value));
    }
  };
  await Promise.all(Array.from({ length: 64 }, (_, id) => caller(id)));
  expect(model.statistics.executionCount).toBeLessThan(320);
});

test.each([
  ["BOOL", [true, false]],
  ["UINT8", [0, 255]],
  ["INT64", [-(2n ** 63n), 2n ** 63n - 1n]],
  ["UINT64", [2n ** 64n - 1n]],
  ["FP16", [0.5, -65504]],
  ["FP64", [Math.PI]],
  ["BYTES", ["", "花粉 🌼"]],
])("%s passes through", async (dtype, values) => {
  const model = await load(await save(dtype, identity, { from: dtype }));
  expect(await call(model, values, dtype)).toEqual(values);
});

test("a caller's tensor is left as it was", async () => {
  const model = await load(await save("keep", negate));
  const x = new Tensor("FP32", [1, 10_000], new Float32Array(10_000).fill(2));
  await model.infer({ inputs: { x } });
  expect(x.data[9999]).toBe(2);
});

test("a first axis that only looks like a batch never mixes callers", async () => {
  const model = await load(
    await save("running-sum", (graph, x) => graph.node("CumSum", [x, graph.constant("INT64", 0)])),
  );
  // Zeros hide the mixing, however many batches of them come first.
  for (let round = 0; round < 12; round++) await Promise.all([0, 0, 0].map((value) => call(model, [value])));
  for (let round = 0; round < 12; round++) {
    expect(await Promise.all([1, 2, 3].map((value) => call(model, [value])))).toEqual([[1], [2], [3]]);
  }
});

test("an index out of range fails only its own request", async () => {
  const lookUp = (graph, x) => graph.node("Gather", [graph.constant("FP32", [10, 20]), x]);
  const model = await load(await save("table", lookUp, { from: "INT64", to: "FP32" }));
  const [first, bad, last] = await Promise.allSettled(
    [0, 7, 1].map((index) => call(model, [index], "INT64")),
  );
  expect([first.value, last.value]).toEqual([[10], [20]]);
  expect(bad.reason.message).toMatch(/out of data bounds/);
});

test("a worker that dies is replaced, but never with other weights", async () => {
  const workers = watchWorkers();
  const path = await save("mortal", negate);
  const model = await load(path);
  await workers[0].terminate();
  expect(await call(model, [1])).toEqual([-1]);
  await save("mortal", dense(1));
  await workers[1].terminate();
  await expect(call(model, [1])).rejects.toThrow(/changed after it was loaded/);
});

test.each([
  ["a session per core joins under load", 2 ** 34, 3],
  ["a model that does not fit twice loads once", 1, 1],
])("%s", async (_, memoryBytes, sessions) => {
  const workers = watchWorkers();
  const pool = new ComputePool({ threads: 2, memoryBytes });
  const model = await load(await save("dense", dense(1024)), { pool });
  const x = new Tensor("FP32", [256, 1024], new Float32Array(256 * 1024).fill(1));
  const burst = () => Promise.all([0, 1, 2, 3].map(() => model.infer({ inputs: { x } })));
  await model.infer({ inputs: { x } });
  expect(workers).toHaveLength(1);
  await burst();
  await vi.waitFor(() => expect(workers).toHaveLength(sessions), { timeout: 30_000 });
  for (const { outputs } of await burst()) expect(outputs.y.data[0]).toBe(1024);
  await model.stop();
  expect(workers.map(({ threadId }) => threadId)).toEqual(Array(sessions).fill(-1));
  expect(pool).toMatchObject({ freeThreads: 2, freeBytes: expect.closeTo(memoryBytes) });
});

test("declarations that contradict the file are refused by name", async () => {
  const path = await save("fixed", negate, { shape: [2, 3] });
  const declare = (tensor) =>
    loadOnnxModel(path, { inputs: [{ name: "x", dtype: "FP32", shape: [2, 3], ...tensor }] });
  await expect(declare({ name: "z" })).rejects.toThrow("the model file has no input 'z'; it has [x]");
  await expect(declare({ shape: [2, 4] })).rejects.toThrow(
    "declared as FP32 [2,4], but the model file has FP32 [2,3]",
  );
  await expect(loadOnnxModel(path, { maxBatchSize: 8 })).rejects.toThrow(
    "needs a dynamic first axis, but 'x' is [2,3]",
  );
  writeFileSync(path, "not a model");
  await expect(loadOnnxModel(path)).rejects.toThrow(/cannot load .*fixed\.onnx/);
});

test("unloading gives the memory back, the process ends by itself, and no telemetry is kept", async () => {
  const path = await save("large", dense(5000));
  const home = mkdtempSync(join(folder, "home-"));
  const script = `
    import { loadOnnxModel } from "@pollen-ml/model-runtime";
    const sizes = [process.memoryUsage.rss()];
    const model = await loadOnnxModel(${JSON.stringify(path)});
    sizes.push(process.memoryUsage.rss());
    await model.stop();
    console.log(JSON.stringify([...sizes, process.memoryUsage.rss()]));`;
  const options = { cwd: import.meta.dirname, env: { HOME: home } };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--input-type=module", "-e", script],
    options,
  );
  const [, loaded, unloaded] = JSON.parse(stdout);
  expect(loaded - unloaded).toBeGreaterThan(0.9 * 5000 * 5000 * 4);
  expect(readdirSync(home)).toEqual([]);
});
