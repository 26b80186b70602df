import type { Device, Model, TensorInfo } from "@pollen-ml/model-runtime";
import { createConfig, dataTypeOf, type ModelConfig } from "../config/index.js";

interface Declaration {
  readonly config: ModelConfig;
  /** For the classification extension, by output name. */
  readonly labels: ReadonlyMap<string, readonly string[]>;
}

/** What a model was loaded with, where it had a config. */
export const declarations = new WeakMap<Model, Declaration>();

/** Undefined where the groups leave it to the server. */
export function deviceOf(groups: ModelConfig["instance_group"]): Device | undefined {
  if (groups.some(({ kind }) => kind === "KIND_GPU")) return "cuda";
  return groups.some(({ kind }) => kind === "KIND_CPU") ? "cpu" : undefined;
}

/** The config to report for any model: what was declared, completed from what the model says of itself. */
export function servedConfig(model: Model, device: Device = "cpu"): ModelConfig {
  const { name, platform, maxBatchSize, inputs, outputs, decoupled, stateful } = model.info;
  const declared = declarations.get(model)?.config;
  const describe = (tensor: TensorInfo, stated: readonly { name?: string }[] = []) => ({
    name: tensor.name,
    data_type: dataTypeOf(tensor.dtype),
    dims: tensor.shape.slice(maxBatchSize > 0 ? 1 : 0),
    optional: tensor.optional,
    ...stated.find((entry) => entry.name === tensor.name),
  });
  const isEnsemble = declared?.ensemble_scheduling !== undefined;
  const backend = platform === "onnxruntime_onnx" ? "onnxruntime" : platform;
  const groups = declared?.instance_group ?? [];
  const kind = (deviceOf(groups) ?? device) === "cuda" ? "KIND_GPU" : "KIND_CPU";
  const instances = groups.length
    ? groups.map((group) => (group.kind === "KIND_AUTO" ? ({ ...group, kind } as const) : group))
    : [{ name, kind, count: 1 } as const];
  return createConfig({
    ...(!declared && (stateful ? { sequence_batching: {} } : maxBatchSize > 0 && { dynamic_batching: {} })),
    version_policy: { latest: { num_versions: 1 } },
    ...declared,
    ...(decoupled && { model_transaction_policy: { decoupled } }),
    name,
    platform,
    backend: isEnsemble ? "" : declared?.backend || backend,
    max_batch_size: maxBatchSize,
    input: inputs.map((tensor) => describe(tensor, declared?.input)),
    output: outputs.map((tensor) => describe(tensor, declared?.output)),
    instance_group: isEnsemble ? [] : instances,
  });
}
