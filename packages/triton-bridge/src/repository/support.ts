import { PollenError } from "@pollen-ml/core";
import type { ParsedConfig } from "../config/index.js";

/** Each entry covers the fields beneath it too. */
const HONOURED = [
  "name",
  "platform",
  "backend",
  "version_policy",
  "max_batch_size",
  "default_model_filename",
  "dynamic_batching",
  "parameters",
  "input.name",
  "input.data_type",
  "input.dims",
  "input.format",
  "output.name",
  "output.data_type",
  "output.dims",
  "instance_group.name",
  "instance_group.kind",
  "instance_group.count",
];
const HONOURED_PARAMETERS = ["intra_op_thread_count"];

/** Serving a model without these would change its answers. */
const ESSENTIAL = [
  "sequence_batching",
  "ensemble_scheduling",
  "batch_input",
  "batch_output",
  "input.reshape",
  "input.optional",
  "input.allow_ragged_batch",
  "input.is_shape_tensor",
  "output.reshape",
  "output.is_shape_tensor",
  "model_transaction_policy.decoupled",
  "model_repository_agents",
];

const covers = (entry: string, field: string): boolean => field === entry || field.startsWith(`${entry}.`);

/** The fields of a config that will have no effect. Refuses a config that cannot be served without one. */
export function unhonouredFields({ config, fields }: ParsedConfig): string[] {
  const engine = [config.platform, config.backend].find((name) => name && !name.startsWith("onnxruntime"));
  if (engine)
    throw new PollenError(
      "UNSUPPORTED",
      `the backend '${engine}' is not supported; export the model to ONNX`,
    );

  const essential = ESSENTIAL.filter((entry) => [...fields].some((field) => covers(entry, field)));
  if (essential.length > 0) throw new PollenError("UNSUPPORTED", `not supported: ${essential.join(", ")}`);

  return [
    ...[...fields].filter((field) => !HONOURED.some((entry) => covers(entry, field) || covers(field, entry))),
    ...Object.keys(config.parameters)
      .filter((key) => !HONOURED_PARAMETERS.includes(key))
      .map((key) => `parameters.${key}`),
  ];
}
