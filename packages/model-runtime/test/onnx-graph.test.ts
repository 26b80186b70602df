import { mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import ort from "onnxruntime-node";
import { expect, onTestFinished, test } from "vitest";
import { ONNX_TYPES, OnnxGraph } from "../src/onnx-graph/index.js";

test("ONNX Runtime runs a graph with each kind of attribute and a second domain", async () => {
  const graph = new OnnxGraph("attributes");
  const x = graph.input("x", "FP32", ["rows", 2]);
  const leaky = graph.node("LeakyRelu", [x], { alpha: { float: 2 } });
  const offset = graph.node("Constant", [], { value: fromValues("FP32", [2], [10, 20]) });
  const scale = graph.node("Constant", [], { value_floats: { floats: [1, 3] } });
  const moved = graph.node("Mul", [graph.node("com.microsoft.BiasGelu", [leaky, offset]), scale]);
  const padded = graph.node("Pad", [moved, graph.constant("INT64", [0, 0, 1, 0]), ""], { mode: "edge" });
  const turned = graph.node("Transpose", [padded], { perm: [1, 0] });
  graph.output("y", "INT32", [2, -1], graph.node("Cast", [turned], { to: ONNX_TYPES.INT32 }));

  const session = await ort.InferenceSession.create(graph.toBytes());
  const { y } = await session.run({ x: new ort.Tensor("float32", [-1, 1], [1, 2]) });
  expect(session.inputMetadata[0].shape).toEqual(["rows", 2]);
  expect([y.dims, [...y.data]]).toEqual([
    [2, 2],
    [8, 8, 63, 63],
  ]);
});

test("weights saved as external data load from beside the model", async () => {
  const folder = await mkdtemp(join(tmpdir(), "onnx-graph-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const ramp = (step) =>
    new Tensor(
      "FP32",
      [3000],
      Float32Array.from({ length: 3000 }, (_, i) => i * step),
    );
  const graph = new OnnxGraph("external");
  const index = graph.input("index", "INT32", [1]);
  const picks = [1, 10].map((step) =>
    graph.node("Gather", [graph.initializer(`by${step}`, ramp(step)), index]),
  );
  graph.output("sum", "FP32", [1], graph.node("Add", picks));
  const path = join(folder, "model.onnx");
  await graph.save(path, { externalData: true });

  const session = await ort.InferenceSession.create(path);
  const { sum } = await session.run({ index: new ort.Tensor("int32", [2999], [1]) });
  expect(sum.data[0]).toBe(2999 * 11);
  expect((await stat(path)).size).toBeLessThan(1000);
});

test("mistakes are named where they are made", () => {
  const graph = new OnnxGraph("g");
  graph.input("x", "FP32", [1]);
  expect(() => graph.input("x", "FP32", [1])).toThrow("already has a value 'x'");
  expect(() => graph.node("Add", ["x", "y"])).toThrow("no value 'y' for Add");
  expect(() => graph.output("z", "FP32", [1])).toThrow("no value 'z'");
  expect(() => graph.node("LeakyRelu", ["x"], { alpha: 0.5 })).toThrow("write a float as");
});
