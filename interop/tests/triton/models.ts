import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import { ARRAY_TYPES } from "@pollen-ml/tensor-serialization";
import { ModelConfigGenerator } from "@pollen-ml/triton-bridge";
import {
  ADD_SUB_BATCHING,
  ADD_SUB_NOT_BATCHING,
  writeAddSubModel,
  writePythonModel,
} from "../../support/triton.js";

// The same models for both servers: AddSub in its two forms, and Echo, which returns `in_X` as `out_X`.

/** Neither numpy nor onnxruntime-node has BF16. */
export const ECHO_DTYPES = [...Object.keys(ARRAY_TYPES).filter((dtype) => dtype !== "BF16"), "BYTES"];

export function writeTritonModels(repository) {
  writeAddSubModel(repository);
  writeAddSubModel(repository, ADD_SUB_NOT_BATCHING);
  const spec = (name, dtype) => ({
    name,
    data_type: `TYPE_${dtype === "BYTES" ? "STRING" : dtype}`,
    dims: [-1],
  });
  writePythonModel(repository, "Echo", "echo.py", {
    input: ECHO_DTYPES.map((dtype) => spec(`in_${dtype}`, dtype)),
    output: [...ECHO_DTYPES.map((dtype) => spec(`out_${dtype}`, dtype)), spec("parameters", "BYTES")],
  });
}

export function writePollenModels(repository) {
  function save(name, graph, config) {
    mkdirSync(join(repository, name, "1"), { recursive: true });
    writeFileSync(join(repository, name, "1/model.onnx"), graph.toBytes());
    const generator = new ModelConfigGenerator({ modelName: name, backend: "onnxruntime", ...config });
    writeFileSync(join(repository, name, "config.pbtxt"), generator.toText());
  }

  for (const { name, maxBatchSize, dims } of [ADD_SUB_BATCHING, ADD_SUB_NOT_BATCHING]) {
    const shape = maxBatchSize > 0 ? ["batch", "length", 1] : dims;
    const graph = new OnnxGraph(name);
    const operands = [graph.input("a", "FP32", shape), graph.input("b", "FP32", shape)];
    graph.output("add", "FP32", shape, graph.node("Add", operands));
    graph.output("sub", "FP32", shape, graph.node("Sub", operands));
    const specs = (...names) => names.map((each) => ({ name: each, dtype: "FP32", shape: dims }));
    save(name, graph, {
      batching: maxBatchSize > 0,
      maxBatchSize,
      batcher: {},
      inputs: specs("a", "b"),
      outputs: specs("add", "sub"),
    });
  }

  // FP16 has no typed gRPC contents, and those cannot be mixed with raw ones.
  const echoes = { Echo: ECHO_DTYPES, EchoNoHalf: ECHO_DTYPES.filter((dtype) => dtype !== "FP16") };
  for (const [name, dtypes] of Object.entries(echoes)) {
    const graph = new OnnxGraph(name);
    for (const dtype of dtypes)
      graph.output(`out_${dtype}`, dtype, [dtype], graph.input(`in_${dtype}`, dtype, [dtype]));
    save(name, graph, { batching: false });
  }
}
