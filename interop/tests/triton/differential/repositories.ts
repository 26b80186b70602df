import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { ECHO_DTYPES } from "../models.js";

// One set of configs for both servers. Pollen runs a graph where a model has one, and `models.js` otherwise.

const tensor = (role, name, dtype, dims, more = "") =>
  `${role} { name: "${name}" data_type: TYPE_${dtype === "BYTES" ? "STRING" : dtype} dims: [${dims}] ${more} }`;
const xy = (dtype, dims, inputMore = "", outputMore = "") =>
  tensor("input", "x", dtype, dims, inputMore) + tensor("output", "y", dtype, dims, outputMore);
const BATCHING = "max_batch_size: 8 dynamic_batching {}";

function graphOf(build) {
  const graph = new OnnxGraph("model");
  build(graph);
  return graph;
}

const identity = (dtype, shape, config) => ({
  does: "identity",
  config,
  graph: graphOf((graph) => graph.output("y", dtype, shape, graph.input("x", dtype, shape))),
});

const control = (name, kind, values) =>
  `control_input { name: "${name}" control { kind: CONTROL_SEQUENCE_${kind} ${values} } }`;
const total = (controlsAndStrategy) => ({
  does: "total",
  config: `max_batch_size: 4 ${xy("INT32", 1)} ${tensor("output", "controls", "INT32", 3)} ${tensor("output", "id", "UINT64", 1)}
    sequence_batching { ${controlsAndStrategy}
      ${control("start", "START", "int32_false_true: [0, 7]")} ${control("end", "END", "fp32_false_true: [0, 1]")}
      ${control("ready", "READY", "bool_false_true: [false, true]")} }`,
});
const PATIENT = "max_sequence_idle_microseconds: 60000000";

function ensemble(config, ...steps) {
  const map = (field, pairs) =>
    Object.entries(pairs).map(([key, value]) => `${field} { key: "${key}" value: "${value}" }`);
  const texts = steps.map(
    ([model, inputs, outputs, version = -1]) =>
      `step { model_name: "${model}" model_version: ${version} ${[...map("input_map", inputs), ...map("output_map", outputs)].join(" ")} }`,
  );
  return { config: `platform: "ensemble" ${config} ensemble_scheduling { ${texts.join(" ")} }` };
}
const chain = (config, first, second) =>
  ensemble(config, [first, { x: "x" }, { y: "between" }], [second, { x: "between" }, { y: "y" }]);
const addSubTensors = (...outputs) =>
  [
    ...["a", "b"].map((name) => tensor("input", name, "FP32", -1)),
    ...outputs.map((name) => tensor("output", name, "FP32", -1)),
  ].join(" ");

const MODELS = {
  ...Object.fromEntries(ECHO_DTYPES.map((dtype) => [`echo_${dtype}`, identity(dtype, ["n"], xy(dtype, -1))])),
  add_sub: {
    does: "add_sub",
    config: `${BATCHING} ${addSubTensors("add", "sub")}`,
    graph: graphOf((graph) => {
      const operands = ["a", "b"].map((name) => graph.input(name, "FP32", ["batch", "n"]));
      graph.output("add", "FP32", ["batch", "n"], graph.node("Add", operands));
      graph.output("sub", "FP32", ["batch", "n"], graph.node("Sub", operands));
    }),
  },
  optional: {
    does: "optional",
    config: `${BATCHING} ${xy("FP32", 2)} ${tensor("input", "offset", "FP32", 2, "optional: true")}`,
    graph: graphOf((graph) => {
      const operands = ["x", "offset"].map((name) => graph.input(name, "FP32", [`${name}_rows`, 2]));
      graph.output("y", "FP32", ["batch", 2], graph.node("Add", operands));
      graph.defaultValue("offset", fromValues("FP32", [1, 2], [0, 0]));
    }),
  },
  scores: identity("FP32", ["batch", 4], `${BATCHING} ${xy("FP32", 4, "", 'label_filename: "labels.txt"')}`),
  reshaped: identity(
    "INT32",
    ["batch", "n", 6],
    `${BATCHING} ${tensor("input", "x", "INT32", [-1, 2, 3], "reshape { shape: [-1, 6] }")}
     ${tensor("output", "y", "INT32", [-1, 3, 2], "reshape { shape: [-1, 6] }")}`,
  ),
  scalars: identity(
    "INT32",
    ["batch"],
    `${BATCHING} ${xy("INT32", 1, "reshape { shape: [] }", "reshape { shape: [] }")}`,
  ),
  ragged: {
    does: "ragged",
    config: `${BATCHING} ${tensor("input", "x", "INT32", -1, "allow_ragged_batch: true")} ${tensor("output", "y", "INT32", 1)}`,
  },
  positive: { does: "positive", config: `${BATCHING} ${xy("INT32", 1)}` },
  versioned: {
    does: "versioned",
    versions: [1, 2, 3],
    config: `${xy("INT32", 1)} version_policy { specific { versions: [1, 2] } }`,
  },
  cached: { does: "counted", config: `${xy("INT32", 1)} response_cache { enable: true }` },
  warmed: {
    does: "counted",
    config: `${xy("INT32", 1)} model_warmup { name: "zeros" batch_size: 1 count: 3
      inputs { key: "x" value { data_type: TYPE_INT32 dims: 1 zero_data: true } } }`,
  },
  slow: {
    does: "slow",
    config: `max_batch_size: 1 ${xy("INT32", 1)} dynamic_batching { default_queue_policy { max_queue_size: 2 } }`,
  },
  impatient: {
    does: "slow",
    config: `max_batch_size: 1 ${xy("INT32", 1)} dynamic_batching { default_queue_policy { default_timeout_microseconds: 300000 } }`,
  },
  text: {
    does: "text",
    config: `${tensor("input", "text_input", "BYTES", 1)} ${tensor("input", "count", "INT32", 1, "optional: true")}
      ${tensor("output", "text_output", "BYTES", 1)}`,
  },
  total: total(`${PATIENT} direct {} ${control("corrid", "CORRID", "data_type: TYPE_UINT64")}`),
  total_by_name: total(`${PATIENT} oldest { max_candidate_sequences: 4 }`),
  forgetful: total("max_sequence_idle_microseconds: 50000"),
  repeat: {
    does: "repeat",
    config: `${tensor("input", "x", "INT32", -1)} ${tensor("output", "y", "INT32", 1)} model_transaction_policy { decoupled: true }`,
  },
  diamond: ensemble(
    `max_batch_size: 8 ${addSubTensors("left", "right", "joined")}`,
    ["add_sub", { a: "left", b: "right" }, { add: "joined" }],
    ["add_sub", { a: "a", b: "b" }, { add: "sum", sub: "difference" }],
    ["add_sub", { a: "sum", b: "a" }, { add: "left" }],
    ["add_sub", { a: "difference", b: "b" }, { sub: "right" }],
  ),
  labelled: chain(`max_batch_size: 8 ${xy("FP32", 4)}`, "scores", "scores"),
  checked: chain(`max_batch_size: 8 ${xy("INT32", 1)}`, "scalars", "positive"),
  nested: chain(`max_batch_size: 8 ${xy("INT32", 1)}`, "checked", "checked"),
  mixed: ensemble(
    xy("INT32", 1),
    ["positive", { x: "x" }, { y: "between" }],
    ["versioned", { x: "between" }, { y: "y" }, 1],
  ),
  running: chain(`max_batch_size: 4 ${xy("INT32", 1)}`, "positive", "total"),
  doubled: chain(
    `${tensor("input", "x", "INT32", -1)} ${tensor("output", "y", "INT32", 1)}`,
    "repeat",
    "versioned",
  ),
};

/** `server` is "triton" or "pollen". */
export function writeRepository(root, server) {
  for (const [name, { config, does, graph, versions = [1] }] of Object.entries(MODELS)) {
    const isGraph = graph && server === "pollen";
    for (const version of versions) {
      const folder = join(root, name, String(version));
      mkdirSync(folder, { recursive: true });
      if (isGraph) writeFileSync(join(folder, "model.onnx"), graph.toBytes());
      else if (does)
        for (const type of ["py", "js"])
          copyFileSync(join(import.meta.dirname, `models.${type}`), join(folder, `model.${type}`));
    }
    const backend = isGraph
      ? 'backend: "onnxruntime"'
      : `backend: "python" parameters { key: "does" value { string_value: "${does}" } }`;
    const instances = "instance_group { kind: KIND_CPU count: 1 }";
    writeFileSync(join(root, name, "config.pbtxt"), does ? `${config} ${backend} ${instances}` : config);
  }
  writeFileSync(join(root, "scores/labels.txt"), "cat\ndog\nsea lion\n");
}
