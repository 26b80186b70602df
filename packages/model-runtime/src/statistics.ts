import type { ErrorCode } from "@pollen-ml/core";

/** How often something happened, and for how long in all. */
export class Tally {
  count = 0;
  totalMs = 0;

  add(durationMs: number, count = 1): void {
    this.count += count;
    this.totalMs += durationMs * count;
  }
}

/** Running totals since a model was loaded. Plain counters: readers do the formatting. */
export class ModelStatistics {
  readonly success = new Tally();
  readonly failure = new Tally();
  readonly failuresByCode = new Map<ErrorCode, number>();
  /** Per answered request: its wait in the queue, and the time its batch ran. */
  readonly queue = new Tally();
  readonly compute = new Tally();
  /** The time spent looking in the response cache. */
  readonly cacheHits = new Tally();
  readonly cacheMisses = new Tally();
  /** Executions, by their number of rows. */
  readonly batches = new Map<number, Tally>();
  /** Rows answered. */
  inferenceCount = 0;
  executionCount = 0;
  /** Requests accepted and not yet answered, and those of them that wait in the queue. */
  inFlight = 0;
  queued = 0;
  /** When the last request ended, on the clock of `performance.now()`. */
  lastRequestAt: number | undefined;

  recordRequest(startedAt: number, failure?: ErrorCode): void {
    this.lastRequestAt = performance.now();
    (failure ? this.failure : this.success).add(this.lastRequestAt - startedAt);
    if (failure) this.failuresByCode.set(failure, (this.failuresByCode.get(failure) ?? 0) + 1);
  }

  recordExecution(rows: number, requests: number, durationMs: number): void {
    this.executionCount++;
    this.inferenceCount += rows;
    this.compute.add(durationMs, requests);
    const tally = this.batches.get(rows) ?? new Tally();
    tally.add(durationMs);
    this.batches.set(rows, tally);
  }
}
