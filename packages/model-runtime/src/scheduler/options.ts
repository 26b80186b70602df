import type { InferRequest, InferResponse } from "../model.js";

/** An error here fails its request alone. One that is thrown has the batch run again in halves. */
export type Outcome = InferResponse | Error;

/** Where a scheduler sends its batches. */
export interface BatchRunner {
  /** How many more batches could start right now. */
  readonly freeSlots: number;
  /** The scheduler sets this. Call it when a slot opens other than by a batch ending. */
  onSlotFreed?: () => void;
  /** The most cost worth merging with this request, where the runner knows better than a fixed limit. */
  preferredBatchCost?(first: InferRequest): number;
  /** Answers each request, in order. `crowded` says that other requests want the model too. */
  run(requests: readonly InferRequest[], crowded: boolean): Promise<readonly Outcome[]>;
  stop(): Promise<void>;
}

/** Triton's queue policy for one priority level. */
export interface QueuePolicy {
  /** The longest wait. None when absent or 0. */
  readonly timeoutMicros?: number;
  /** Past the timeout, refuse the request (the default) or move it behind all others. */
  readonly timeoutAction?: "reject" | "delay";
  /** Whether a request's `timeoutMicros` may shorten the wait. True by default. */
  readonly allowTimeoutOverride?: boolean;
  readonly maxQueueSize?: number;
}

export interface SchedulerOptions {
  /** The most cost in a batch of several requests. The model's `maxBatchSize` by default; 0 merges nothing. */
  readonly maxBatchCost?: number;
  /** How long a batch short of `fullBatchCost` may wait to grow while the model is in demand. */
  readonly maxQueueDelayMicros?: number;
  readonly fullBatchCost?: number;
  readonly priorityLevels?: number;
  /** The level of a request that names none. The last by default. */
  readonly defaultPriority?: number;
  readonly queuePolicy?: QueuePolicy;
  readonly queuePolicyByPriority?: Readonly<Record<number, QueuePolicy>>;
  /** The most input bytes that may wait. One request is always admitted. */
  readonly maxQueueBytes?: number;
  /** Requests with equal keys may share a batch. By default, those whose shapes agree past the batch axis. */
  readonly batchKey?: (request: InferRequest) => string;
  /** The work in a request. Its rows by default. */
  readonly cost?: (request: InferRequest) => number;
  /** Among one caller's requests of equal priority and price, the lowest rank goes first. Arrival by default. */
  readonly rank?: (request: InferRequest) => number;
  /** What the model's `fingerprint` answers. */
  readonly fingerprint?: () => Promise<string>;
}

export const DEFAULT_MAX_QUEUE_SIZE = 4096;
export const DEFAULT_MAX_QUEUE_BYTES = 256 * 2 ** 20;
