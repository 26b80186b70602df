import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import type { DType } from "@pollen-ml/tensor-serialization";

const COUNTER = `export default {
  inputs: [{ name: "x", dtype: "INT32", shape: [1] }],
  outputs: [{ name: "y", dtype: "INT32", shape: [1] }],
  config: { decoupled: true },
  async *inferFunc([{ inputs }]) {
    for (let n = 0; n < inputs.x.data[0]; n++) yield [{ y: [n] }];
  },
};`;

function versionFolder(repository: string, name: string): string {
  const folder = join(repository, name, "1");
  mkdirSync(folder, { recursive: true });
  return folder;
}

/** Adds a model to a Triton repository, whose output `y` is its input `x`. */
export async function writeEcho(repository: string, name: string, dtype: DType): Promise<void> {
  const graph = new OnnxGraph(name);
  const shape = ["batch", "width"];
  graph.output("y", dtype, shape, graph.node("Identity", [graph.input("x", dtype, shape)]));
  await graph.save(join(versionFolder(repository, name), "model.onnx"));
}

/** Adds `counter`, which streams as many responses as its input says. */
export function writeCounter(repository: string): void {
  writeFileSync(join(versionFolder(repository, "counter"), "model.mjs"), COUNTER);
}
