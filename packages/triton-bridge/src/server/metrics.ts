import { cpus, freemem, totalmem } from "node:os";
import type { ErrorCode } from "@pollen-ml/core";
import type { ModelRegistry, ModelStatistics } from "@pollen-ml/model-runtime";
import { Counter, Gauge, Registry } from "prom-client";

type Reading = (statistics: ModelStatistics) => number;

const micros = (ms: number): number => Math.round(ms * 1000);

const COUNTERS: Readonly<Record<string, [help: string, read: Reading]>> = {
  inference_request_success: ["Requests answered", (s) => s.success.count],
  inference_count: ["Rows answered", (s) => s.inferenceCount],
  inference_exec_count: ["Batches run", (s) => s.executionCount],
  inference_request_duration_us: [
    "Time from arrival to answer, over all requests",
    (s) => micros(s.success.totalMs),
  ],
  inference_queue_duration_us: ["Time in the queue, over all requests", (s) => micros(s.queue.totalMs)],
  inference_compute_infer_duration_us: [
    "Time in batches, over all requests",
    (s) => micros(s.compute.totalMs),
  ],
  inference_compute_input_duration_us: ["Always 0: counted in compute_infer_duration_us", () => 0],
  inference_compute_output_duration_us: ["Always 0: counted in compute_infer_duration_us", () => 0],
  cache_num_hits_per_model: ["Requests answered from the response cache", (s) => s.cacheHits.count],
  cache_num_misses_per_model: ["Requests not found in the response cache", (s) => s.cacheMisses.count],
  cache_hit_duration_per_model: ["Microseconds spent on cache hits", (s) => micros(s.cacheHits.totalMs)],
  cache_miss_duration_per_model: ["Microseconds spent on cache misses", (s) => micros(s.cacheMisses.totalMs)],
};

const FAILURE_REASONS: Readonly<Partial<Record<ErrorCode, string>>> = {
  UNAVAILABLE: "REJECTED",
  CANCELLED: "CANCELED",
  INTERNAL: "BACKEND",
};

/** Triton's Prometheus metrics. They are read from the statistics at each scrape, so requests pay nothing. */
export function createMetrics(models: ModelRegistry): Registry {
  const metrics = new Registry();
  const labelNames = ["model", "version"];

  /** Rebuilding on every scrape drops the series of models that were unloaded. */
  function collector(record: (metric: Counter | Gauge, labels: object, statistics: ModelStatistics) => void) {
    return function (this: Counter | Gauge): void {
      this.reset();
      for (const { info, statistics } of models.models()) {
        record(this, { model: info.name, version: info.version }, statistics);
      }
    };
  }

  for (const [name, [help, read]] of Object.entries(COUNTERS)) {
    const collect = collector((metric, labels, statistics) => metric.inc(labels, read(statistics)));
    new Counter({ name: `nv_${name}`, help, labelNames, registers: [metrics], collect });
  }
  new Counter({
    name: "nv_inference_request_failure",
    help: "Requests that failed",
    labelNames: [...labelNames, "reason"],
    registers: [metrics],
    collect: collector((metric, labels, { failuresByCode }) => {
      for (const reason of [...Object.values(FAILURE_REASONS), "OTHER"]) metric.inc({ ...labels, reason }, 0);
      for (const [code, count] of failuresByCode)
        metric.inc({ ...labels, reason: FAILURE_REASONS[code] ?? "OTHER" }, count);
    }),
  });
  new Gauge({
    name: "nv_inference_pending_request_count",
    help: "Requests waiting in the queue",
    labelNames,
    registers: [metrics],
    collect: collector((metric, labels, { queued }) => metric.inc(labels, queued)),
  });
  addMachineMetrics(metrics);
  return metrics;
}

function addMachineMetrics(metrics: Registry): void {
  let previous = { idle: 0, total: 0 };
  function utilization(): number {
    const now = { idle: 0, total: 0 };
    for (const { times } of cpus()) {
      now.idle += times.idle;
      now.total += times.idle + times.user + times.nice + times.sys + times.irq;
    }
    const idleShare = (now.idle - previous.idle) / (now.total - previous.total);
    previous = now;
    return 1 - idleShare || 0;
  }

  const gauges: [string, string, () => number][] = [
    ["nv_cpu_utilization", "The machine's CPU use since the last scrape, from 0 to 1", utilization],
    ["nv_cpu_memory_total_bytes", "The machine's memory", totalmem],
    ["nv_cpu_memory_used_bytes", "The machine's memory in use", () => totalmem() - freemem()],
    ["process_resident_memory_bytes", "This process's resident memory", process.memoryUsage.rss],
  ];
  for (const [name, help, read] of gauges) {
    const gauge: Gauge = new Gauge({ name, help, registers: [metrics], collect: () => gauge.set(read()) });
  }
}
