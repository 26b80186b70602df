import type { ComputePool, IndexEntry, ModelRegistry, ModelStatistics } from "@pollen-ml/model-runtime";
import { describeLanguageModels, type LanguageModelStatus } from "../generation/status.js";
import type { SwarmReport } from "../swarm/status.js";

export const STATUS_PATH = "/pollen/status";

interface ModelLoad {
  readonly requests: number;
  readonly failures: number;
  readonly inFlight: number;
  readonly queued: number;
  readonly meanLatencyMs: number;
  readonly meanBatchSize: number;
}

export interface NodeStatus extends SwarmReport {
  readonly uptimeSeconds: number;
  readonly residentBytes: number;
  readonly threads: number;
  readonly models: readonly (IndexEntry & Partial<ModelLoad>)[];
  readonly languageModels: readonly LanguageModelStatus[];
}

export async function nodeStatus(
  registry: ModelRegistry,
  pool: ComputePool,
  swarm: SwarmReport,
): Promise<NodeStatus> {
  const models = (await registry.index()).map((entry) => {
    const model = registry.find(entry.name, entry.version);
    return { ...entry, ...(model && modelLoad(model.statistics)) };
  });
  return {
    uptimeSeconds: Math.round(process.uptime()),
    residentBytes: process.memoryUsage.rss(),
    threads: pool.threads,
    models,
    languageModels: describeLanguageModels(registry.models(), swarm.swarm.peers),
    ...swarm,
  };
}

function modelLoad({
  success,
  failure,
  inFlight,
  queued,
  inferenceCount,
  executionCount,
}: ModelStatistics): ModelLoad {
  return {
    requests: success.count,
    failures: failure.count,
    inFlight,
    queued,
    meanLatencyMs: success.totalMs / (success.count || 1),
    meanBatchSize: inferenceCount / (executionCount || 1),
  };
}
