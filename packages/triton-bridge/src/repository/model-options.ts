import { invalidArgument } from "@pollen-ml/core";
import type { OnnxModelOptions, QueuePolicy, SchedulerOptions, TensorInfo } from "@pollen-ml/model-runtime";
import {
  type DynamicBatchingConfig,
  dtypeOf,
  type ModelConfig,
  type ModelTensorConfig,
  type ParsedConfig,
  type QueuePolicyConfig,
} from "../config/index.js";

/** As in Triton, a config that lists both inputs and outputs is taken as it stands. */
export function isComplete({ input, output }: ModelConfig): boolean {
  return input.length > 0 && output.length > 0;
}

/** Translates a config for the runtime. What it leaves undefined is read from the model file. */
export function modelOptions({ config, fields }: ParsedConfig): OnnxModelOptions {
  const { max_batch_size, input, output, instance_group, dynamic_batching } = config;
  if (max_batch_size < 0) throw invalidArgument(`max_batch_size must not be negative, got ${max_batch_size}`);
  const instances = instance_group.reduce((sum, { count }) => sum + count, 0);
  const merges = dynamic_batching !== undefined || !isComplete(config);
  return {
    maxBatchSize:
      fields.has("max_batch_size") || input.length + output.length > 0 ? max_batch_size : undefined,
    inputs: input.map((tensor) => tensorInfo("input", tensor, max_batch_size)),
    outputs: output.map((tensor) => tensorInfo("output", tensor, max_batch_size)),
    instances: instances > 0 ? instances : undefined,
    threads: threadCount(config),
    ...(instance_group.some(({ kind }) => kind === "KIND_CPU") && { device: "cpu" }),
    ...(instance_group.some(({ kind }) => kind === "KIND_GPU") && { device: "cuda" }),
    scheduler: {
      ...(dynamic_batching && schedulerOptions(dynamic_batching)),
      maxBatchCost: merges ? undefined : 0,
    },
  };
}

function tensorInfo(
  role: string,
  { name, data_type, dims }: ModelTensorConfig,
  maxBatchSize: number,
): TensorInfo {
  return {
    name,
    dtype: dtypeOf(data_type, `${role} '${name}'`),
    shape: maxBatchSize > 0 ? [-1, ...dims] : dims,
  };
}

function threadCount({ parameters }: ModelConfig): number | undefined {
  const text = parameters.intra_op_thread_count?.string_value ?? "0";
  if (!/^\d{1,3}$/.test(text))
    throw invalidArgument(`intra_op_thread_count must be from 0 to 999, got '${text}'`);
  return Number(text) || undefined;
}

function schedulerOptions(batching: DynamicBatchingConfig): SchedulerOptions {
  const { priority_levels, default_priority_level, preferred_batch_size, default_queue_policy } = batching;
  if (priority_levels > 0 && (default_priority_level < 1 || default_priority_level > priority_levels)) {
    throw invalidArgument(
      `default_priority_level must be from 1 to ${priority_levels}, got ${default_priority_level}`,
    );
  }
  const policies = Object.entries(batching.priority_queue_policy);
  return {
    maxQueueDelayMicros: batching.max_queue_delay_microseconds,
    fullBatchCost: preferred_batch_size.length > 0 ? Math.min(...preferred_batch_size) : undefined,
    priorityLevels: priority_levels || undefined,
    defaultPriority: priority_levels > 0 ? default_priority_level : undefined,
    queuePolicy: default_queue_policy && queuePolicy(default_queue_policy),
    queuePolicyByPriority: Object.fromEntries(
      policies.map(([level, policy]) => [level, queuePolicy(policy)]),
    ),
  };
}

function queuePolicy(policy: QueuePolicyConfig): QueuePolicy {
  return {
    timeoutMicros: policy.default_timeout_microseconds,
    timeoutAction: policy.timeout_action === "DELAY" ? "delay" : "reject",
    allowTimeoutOverride: policy.allow_timeout_override,
    maxQueueSize: policy.max_queue_size,
  };
}
