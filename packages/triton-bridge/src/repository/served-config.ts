import type { Model, TensorInfo } from "@pollen-ml/model-runtime";
import { createConfig, dataTypeOf, type ModelConfig, type ModelConfigInit } from "../config/index.js";

/** The config that a model was loaded from, where it had one. */
export const declaredConfigs = new WeakMap<Model, ModelConfigInit>();

/** The config to report for any model: what was declared, completed from what the model says of itself. */
export function servedConfig(model: Model): ModelConfig {
  const { name, platform, maxBatchSize, inputs, outputs, decoupled } = model.info;
  const declared = declaredConfigs.get(model);
  const describe = (tensor: TensorInfo, stated: readonly { name?: string }[] = []) => ({
    name: tensor.name,
    data_type: dataTypeOf(tensor.dtype),
    dims: tensor.shape.slice(maxBatchSize > 0 ? 1 : 0),
    optional: tensor.optional,
    ...stated.find((entry) => entry.name === tensor.name),
  });
  const isOnnx = platform === "onnxruntime_onnx";
  return createConfig({
    ...(!declared && maxBatchSize > 0 && { dynamic_batching: {} }),
    ...(decoupled && { model_transaction_policy: { decoupled } }),
    version_policy: { latest: { num_versions: 1 } },
    ...declared,
    name,
    platform,
    backend: declared?.backend || (isOnnx ? "onnxruntime" : platform),
    max_batch_size: maxBatchSize,
    input: inputs.map((tensor) => describe(tensor, declared?.input)),
    output: outputs.map((tensor) => describe(tensor, declared?.output)),
    instance_group: declared?.instance_group?.length
      ? declared.instance_group
      : [{ name, kind: "KIND_CPU", count: 1 }],
  });
}
