import type { Model, Tally } from "@pollen-ml/model-runtime";

function duration({ count, totalMs }: Tally) {
  return { count, ns: Math.round(totalMs * 1e6) };
}

/** Copying inputs and outputs is part of a batch's time, so `compute_infer` holds all of it. */
function compute(tally: Tally) {
  const included = { count: tally.count, ns: 0 };
  return { compute_input: included, compute_infer: duration(tally), compute_output: included };
}

/** A model's statistics in Triton's form. perf_analyzer needs every one of these fields. */
export function tritonStatistics({ info, statistics }: Model): object {
  const { lastRequestAt, batches } = statistics;
  return {
    name: info.name,
    version: info.version,
    last_inference: lastRequestAt === undefined ? 0 : Math.round(performance.timeOrigin + lastRequestAt),
    inference_count: statistics.inferenceCount,
    execution_count: statistics.executionCount,
    inference_stats: {
      success: duration(statistics.success),
      fail: duration(statistics.failure),
      // perf_analyzer looks for this count to grow, also in a model that has no queue of its own.
      queue: { ...duration(statistics.queue), count: statistics.success.count },
      ...compute(statistics.compute),
      cache_hit: duration(statistics.cacheHits),
      cache_miss: duration(statistics.cacheMisses),
    },
    response_stats: {},
    batch_stats: [...batches]
      .sort(([a], [b]) => a - b)
      .map(([rows, tally]) => ({ batch_size: rows, ...compute(tally) })),
    memory_usage: [],
  };
}
