import { readFile } from "node:fs/promises";
import { invalidArgument } from "@pollen-ml/core";
import { parseConfigJson } from "./json.js";
import { mapValues } from "./map-values.js";
import {
  type DynamicBatchingConfig,
  dtypeOf,
  type InstanceGroupConfig,
  type ModelConfig,
  type ModelTensorConfig,
  type QueuePolicyConfig,
  type WarmupConfig,
} from "./model-config.js";
import { parseConfigText } from "./text.js";
import {
  type DeviceKind,
  type DynamicBatcher,
  type ModelWarmup,
  type QueuePolicy,
  type TensorSpec,
  TritonModelConfig,
} from "./triton-model-config.js";

/** Reads Triton's model config into a `TritonModelConfig`. */
export const ModelConfigParser = {
  /** Takes the JSON of either protocol. Fields from newer servers are skipped. */
  fromDict(json: object): TritonModelConfig {
    return toTritonModelConfig(parseConfigJson(json, { ignoreUnknownFields: true }).config);
  },

  fromText(text: string): TritonModelConfig {
    return toTritonModelConfig(parseConfigText(text).config);
  },

  async fromFile(path: string, { signal }: { signal?: AbortSignal } = {}): Promise<TritonModelConfig> {
    return toTritonModelConfig(parseConfigText(await readFile(path, { signal }), path).config);
  },
};

export function toTritonModelConfig(config: ModelConfig): TritonModelConfig {
  return new TritonModelConfig({
    modelName: config.name,
    backend: config.backend,
    batching: config.max_batch_size > 0,
    maxBatchSize: config.max_batch_size,
    batcher: config.dynamic_batching && readBatcher(config.dynamic_batching),
    instanceGroup: countInstances(config.instance_group),
    decoupled: config.model_transaction_policy?.decoupled,
    backendParameters: mapValues(config.parameters, (parameter) => parameter.string_value),
    inputs: config.input.map((input, index) => ({
      ...readSpec("input", input, index),
      ...(input.optional && { optional: true }),
    })),
    outputs: config.output.map((output, index) => readSpec("output", output, index)),
    responseCache: config.response_cache,
    modelWarmup: config.model_warmup.map(readWarmup),
  });
}

function readSpec(role: string, { name, dims, data_type }: ModelTensorConfig, index: number): TensorSpec {
  if (!name) throw invalidArgument(`${role} ${index} of the model config has no name`);
  return { name, shape: dims, dtype: dtypeOf(data_type, `${role} '${name}'`) };
}

function countInstances(groups: readonly InstanceGroupConfig[]): TritonModelConfig["instanceGroup"] {
  const counts: Partial<Record<DeviceKind, number | null>> = {};
  for (const { kind, count } of groups) counts[kind] = (counts[kind] ?? 0) + count || null;
  return counts;
}

function readBatcher(batching: DynamicBatchingConfig): DynamicBatcher {
  return {
    maxQueueDelayMicroseconds: batching.max_queue_delay_microseconds,
    preferredBatchSize: batching.preferred_batch_size,
    preserveOrdering: batching.preserve_ordering,
    priorityLevels: batching.priority_levels,
    defaultPriorityLevel: batching.default_priority_level,
    defaultQueuePolicy: batching.default_queue_policy && readQueuePolicy(batching.default_queue_policy),
    priorityQueuePolicy: mapValues(batching.priority_queue_policy, readQueuePolicy),
  };
}

function readQueuePolicy(policy: QueuePolicyConfig): QueuePolicy {
  return {
    timeoutAction: policy.timeout_action,
    defaultTimeoutMicroseconds: policy.default_timeout_microseconds,
    allowTimeoutOverride: policy.allow_timeout_override,
    maxQueueSize: policy.max_queue_size,
  };
}

function readWarmup({ name, batch_size, inputs, count }: WarmupConfig): ModelWarmup {
  return {
    name,
    batchSize: batch_size,
    count,
    inputs: mapValues(inputs, (input, inputName) => ({
      dtype: dtypeOf(input.data_type, `warm-up input '${inputName}'`),
      shape: input.dims,
      zeroData: input.zero_data,
      randomData: input.random_data,
      inputDataFile: input.input_data_file,
    })),
  };
}
