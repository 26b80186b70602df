import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { invalidArgument } from "@pollen-ml/core";
import { isDType } from "@pollen-ml/tensor-serialization";
import { mapValues } from "./map-values.js";
import { dataTypeOf, type ModelConfigInit } from "./model-config.js";
import { formatConfigText } from "./text.js";
import {
  type DeviceKind,
  type DynamicBatcher,
  type ModelWarmup,
  type QueuePolicy,
  type TensorSpec,
  TritonModelConfig,
  type TritonModelConfigInit,
  type WarmupInput,
} from "./triton-model-config.js";

/** Turns a `TritonModelConfig` into Triton's model config. */
export class ModelConfigGenerator {
  readonly #config: TritonModelConfig;

  constructor(config: TritonModelConfigInit) {
    this.#config = new TritonModelConfig(config);
  }

  /** The config as JSON, with only the fields that are set. */
  getConfig(): ModelConfigInit {
    const config = this.#config;
    if (config.batching && !(Number.isInteger(config.maxBatchSize) && config.maxBatchSize >= 1)) {
      throw invalidArgument(
        `maxBatchSize must be at least 1 when batching is on, got ${config.maxBatchSize}`,
      );
    }
    const optionalOutput = config.outputs.find((spec) => spec.optional);
    if (optionalOutput) throw invalidArgument(`output '${optionalOutput.name}': only inputs can be optional`);

    return withoutUnset({
      name: config.modelName,
      backend: config.backend,
      max_batch_size: config.maxBatchSize,
      dynamic_batching: config.batcher && writeBatcher(config.batcher),
      input: config.inputs.map(writeSpec),
      output: config.outputs.map(writeSpec),
      instance_group: Object.entries(config.instanceGroup).map(([kind, count]) =>
        withoutUnset({ count: count ?? undefined, kind: kind as DeviceKind }),
      ),
      model_transaction_policy: config.decoupled ? { decoupled: true } : undefined,
      parameters: unlessEmpty(
        mapValues(config.backendParameters, (value) => ({ string_value: String(value) })),
      ),
      response_cache: config.responseCache,
      model_warmup: config.modelWarmup.map(writeWarmup),
    });
  }

  /** The config as a `config.pbtxt`. */
  toText(): string {
    return formatConfigText(this.getConfig());
  }

  async toFile(path: string, { signal }: { signal?: AbortSignal } = {}): Promise<void> {
    const text = this.toText();
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text, { signal });
  }
}

function withoutUnset<T extends object>(fields: T): T {
  const isSet = (value: unknown) => (Array.isArray(value) ? value.length > 0 : value !== undefined);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => isSet(value))) as T;
}

function unlessEmpty<T extends object>(record: T): T | undefined {
  return Object.keys(record).length > 0 ? record : undefined;
}

function writeTensor(name: string, { dtype, shape }: TensorSpec | WarmupInput) {
  if (!isDType(dtype))
    throw invalidArgument(`tensor '${name}': expected a dtype such as FP32, got '${dtype}'`);
  if (shape.length === 0 || !shape.every((size) => Number.isInteger(size) && size >= -1)) {
    throw invalidArgument(`tensor '${name}': expected a shape of one or more sizes or -1, got [${shape}]`);
  }
  return { dims: [...shape], data_type: dataTypeOf(dtype) };
}

function writeSpec(spec: TensorSpec) {
  return withoutUnset({
    name: spec.name,
    ...writeTensor(spec.name, spec),
    optional: spec.optional || undefined,
  });
}

function writeBatcher(batcher: DynamicBatcher): ModelConfigInit["dynamic_batching"] {
  const { priorityLevels = 0, defaultPriorityLevel, priorityQueuePolicy = {} } = batcher;
  const checkLevel = (subject: string, level: number) => {
    if (level >= 1 && level <= priorityLevels) return;
    throw invalidArgument(`${subject} must be from 1 to priorityLevels (${priorityLevels}), got ${level}`);
  };
  if (defaultPriorityLevel) checkLevel("defaultPriorityLevel", defaultPriorityLevel);
  for (const level in priorityQueuePolicy) checkLevel("a level in priorityQueuePolicy", Number(level));
  return withoutUnset({
    max_queue_delay_microseconds: batcher.maxQueueDelayMicroseconds,
    preferred_batch_size: batcher.preferredBatchSize,
    preserve_ordering: batcher.preserveOrdering,
    priority_levels: batcher.priorityLevels,
    default_priority_level: defaultPriorityLevel,
    default_queue_policy: batcher.defaultQueuePolicy && writeQueuePolicy(batcher.defaultQueuePolicy),
    priority_queue_policy: unlessEmpty(mapValues(priorityQueuePolicy, writeQueuePolicy)),
  });
}

function writeQueuePolicy(policy: QueuePolicy) {
  return withoutUnset({
    timeout_action: policy.timeoutAction,
    default_timeout_microseconds: policy.defaultTimeoutMicroseconds,
    allow_timeout_override: policy.allowTimeoutOverride,
    max_queue_size: policy.maxQueueSize,
  });
}

function writeWarmup({ name, batchSize, inputs, count }: ModelWarmup) {
  return { name, batch_size: batchSize, inputs: mapValues(inputs, writeWarmupInput), count };
}

function writeWarmupInput(input: WarmupInput, name: string) {
  const tensor = writeTensor(name, input);
  if (input.zeroData) return { ...tensor, zero_data: true };
  if (input.randomData) return { ...tensor, random_data: true };
  if (input.inputDataFile) return { ...tensor, input_data_file: input.inputDataFile };
  throw invalidArgument(`warm-up input '${name}' needs one of zeroData, randomData or inputDataFile`);
}
