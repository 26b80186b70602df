import { invalidArgument } from "@pollen-ml/core";
import { type QueuePolicy, type SchedulerOptions, shapeKey } from "@pollen-ml/model-runtime";
import type { DynamicBatchingConfig, ModelConfig, QueuePolicyConfig } from "../config/index.js";
import { raggedInputs } from "./ragged.js";

/** As in Triton, a config that lists both inputs and outputs is taken as it stands. */
export function isComplete({ input, output }: ModelConfig): boolean {
  return input.length > 0 && output.length > 0;
}

export function schedulerOptions(config: ModelConfig): SchedulerOptions {
  const { dynamic_batching, sequence_batching } = config;
  if (!dynamic_batching && !sequence_batching) return { maxBatchCost: 0 };
  const ragged = raggedInputs(config);
  const shaped = config.input.filter(({ name }) => !ragged.includes(name));
  const { direct, oldest } = sequence_batching ?? {};
  const { max_queue_delay_microseconds: delay, preferred_batch_size: sizes = [] } = {
    ...direct,
    ...oldest,
    ...dynamic_batching,
  };
  return {
    maxQueueDelayMicros: delay,
    fullBatchCost: sizes.length > 0 ? Math.min(...sizes) : undefined,
    ...(dynamic_batching && priorities(dynamic_batching)),
    ...(ragged.length > 0 && {
      batchKey: ({ inputs }) => shapeKey(inputs, shaped) + ragged.map((name) => name in inputs),
    }),
  };
}

function priorities(batching: DynamicBatchingConfig): SchedulerOptions {
  const { priority_levels, default_priority_level, default_queue_policy } = batching;
  if (priority_levels > 0 && (default_priority_level < 1 || default_priority_level > priority_levels)) {
    throw invalidArgument(
      `default_priority_level must be from 1 to ${priority_levels}, got ${default_priority_level}`,
    );
  }
  const policies = Object.entries(batching.priority_queue_policy);
  return {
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
