import { PollenError } from "@pollen-ml/core";
import type { Device } from "@pollen-ml/model-runtime";
import type { ParsedConfig } from "../config/index.js";

/** What runs a model. `other` is one of the repository's `backends`. */
export type Kind = "onnx" | "module" | "ensemble" | "other";

const tensorFields = (...fields: string[]) =>
  fields.flatMap((field) => [`input.${field}`, `output.${field}`]);

/** Each entry covers the fields beneath it too. */
const HONOURED_BY_ALL = [
  "name",
  "platform",
  "backend",
  "version_policy",
  "max_batch_size",
  "parameters",
  "response_cache",
  "model_transaction_policy",
  "input.format",
  "input.optional",
  "output.label_filename",
  ...tensorFields("name", "data_type", "dims"),
];
const HONOURED_WITH_A_QUEUE = [
  ...[
    "preferred_batch_size",
    "max_queue_delay_microseconds",
    "priority_levels",
    "default_priority_level",
    "default_queue_policy",
    "priority_queue_policy",
  ].map((field) => `dynamic_batching.${field}`),
  "model_warmup",
  "input.allow_ragged_batch",
  ...tensorFields("reshape"),
  ...[
    "max_sequence_idle_microseconds",
    "control_input",
    "direct.max_queue_delay_microseconds",
    "oldest.max_queue_delay_microseconds",
    "oldest.preferred_batch_size",
    ...["input_name", "output_name", "data_type", "dims", "initial_state"].map((field) => `state.${field}`),
  ].map((field) => `sequence_batching.${field}`),
];
const HONOURED_WITH_A_FILE = [
  "default_model_filename",
  "instance_group.name",
  "instance_group.kind",
  "instance_group.count",
];
const HONOURED: Readonly<Record<Kind, readonly string[]>> = {
  onnx: [...HONOURED_WITH_A_QUEUE, ...HONOURED_WITH_A_FILE, "batch_input", "batch_output"],
  module: [...HONOURED_WITH_A_QUEUE, ...HONOURED_WITH_A_FILE],
  other: HONOURED_WITH_A_QUEUE,
  ensemble: ["model_name", "model_version", "input_map", "output_map"].map(
    (field) => `ensemble_scheduling.step.${field}`,
  ),
};
/** Modules and other backends are given all of theirs. */
const HONOURED_PARAMETERS: Readonly<Partial<Record<Kind, readonly string[]>>> = {
  onnx: ["intra_op_thread_count"],
  ensemble: [],
};

/** Serving a model without these would change its answers. */
const ESSENTIAL = [
  ...tensorFields("is_shape_tensor", "reshape"),
  "sequence_batching.iterative_sequence",
  "model_repository_agents",
];

const covers = (entry: string, field: string): boolean => field === entry || field.startsWith(`${entry}.`);

/** The fields of a config that will have no effect. Refuses a config that cannot be served without one. */
export function unhonouredFields({ config, fields }: ParsedConfig, kind: Kind, device: Device): string[] {
  const honoured = [...HONOURED_BY_ALL, ...HONOURED[kind]];
  if (kind === "onnx" && device === "cuda") honoured.push("instance_group.gpus");
  const ignored = [...fields].filter(
    (field) => !honoured.some((entry) => covers(entry, field) || covers(field, entry)),
  );
  const essential = ESSENTIAL.filter((entry) => ignored.some((field) => covers(entry, field)));
  if (essential.length > 0) throw new PollenError("UNSUPPORTED", `not supported: ${essential.join(", ")}`);

  const parameters = Object.keys(config.parameters).filter(
    (key) => HONOURED_PARAMETERS[kind]?.includes(key) === false,
  );
  return [...ignored, ...parameters.map((key) => `parameters.${key}`)];
}
