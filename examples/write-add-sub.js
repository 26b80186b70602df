// Writes the example model, models/add_sub/1/model.onnx.
import { fileURLToPath } from "node:url";
import { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";

const shape = ["batch", "width"];
const graph = new OnnxGraph("add_sub");
const operands = [graph.input("a", "FP32", shape), graph.input("b", "FP32", shape)];
graph.output("add", "FP32", shape, graph.node("Add", operands));
graph.output("sub", "FP32", shape, graph.node("Sub", operands));
await graph.save(fileURLToPath(new URL("models/add_sub/1/model.onnx", import.meta.url)));
