import type { Device } from "@pollen-ml/model-runtime";
import type { ModelConfig } from "../config/index.js";
import { toTritonModelConfig } from "../config/parser.js";
import { TritonModelConfig } from "../config/triton-model-config.js";
import { FUNCTION_BACKEND } from "../functions/describe.js";
import type { Instance } from "../functions/instance.js";
import { FunctionRunner } from "../functions/runner.js";
import type { ModelContext } from "../functions/types.js";
import type { Engine } from "./assemble.js";
import { runnerSignature, type Signature } from "./signature.js";

export function functionContext(
  config: ModelConfig,
  version: string,
  device: Device,
  folder?: string,
): ModelContext {
  const { inputs, outputs, maxBatchSize } = runnerSignature(config);
  const specs = (tensors: Signature["inputs"]) =>
    tensors.map((tensor) => ({ ...tensor, shape: tensor.shape.slice(maxBatchSize > 0 ? 1 : 0) }));
  const seen = { modelVersion: Number(version), inputs: specs(inputs), outputs: specs(outputs) };
  return { config: new TritonModelConfig({ ...toTritonModelConfig(config), ...seen }), device, folder };
}

export function functionEngine(config: ModelConfig, version: string, instances: readonly Instance[]): Engine {
  return {
    info: { name: config.name, version, platform: FUNCTION_BACKEND, ...runnerSignature(config) },
    runner: new FunctionRunner(instances, config.model_transaction_policy?.decoupled ?? false),
    statefulInstances: instances.length,
  };
}
