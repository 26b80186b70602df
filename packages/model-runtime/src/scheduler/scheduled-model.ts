import { type AbortListeners, abortListeners, MAX_TIMER_MS, PollenError } from "@pollen-ml/core";
import { BaseModel } from "../base-model.js";
import type { InferRequest, InferResponse, ModelInfo } from "../model.js";
import { byteLength, shapeKey } from "../tensors.js";
import { rowCount } from "../validate.js";
import { BatchQueue, type Queued } from "./batch-queue.js";
import { Headway } from "./headway.js";
import {
  type BatchRunner,
  DEFAULT_MAX_QUEUE_BYTES,
  DEFAULT_MAX_QUEUE_SIZE,
  type Outcome,
  type QueuePolicy,
  type SchedulerOptions,
} from "./options.js";
import { type Share, Shares } from "./shares.js";

interface Task extends Queued {
  readonly request: InferRequest;
  readonly priority: number;
  readonly bytes: number;
  readonly hadCompany: boolean;
  readonly resolve: (response: InferResponse) => void;
  readonly reject: (error: unknown) => void;
  readonly cancel: () => void;
  readonly abortListeners: AbortListeners | undefined;
  timer: NodeJS.Timeout | undefined;
}

/** A model whose requests wait in one bounded priority queue and reach its runner in batches. */
export class ScheduledModel extends BaseModel {
  readonly #runner: BatchRunner;
  readonly #options: SchedulerOptions;
  readonly #maxBatchCost: number;
  readonly #queue = new BatchQueue<Task>();
  readonly #shares = new Shares();
  readonly #headway = new Headway();
  readonly #queuedByPriority = new Map<number, number>();
  #queuedBytes = 0;
  #runningBatches = 0;
  #dispatchPending = false;
  #delayTimer: NodeJS.Timeout | undefined;

  constructor(info: ModelInfo, runner: BatchRunner, options: SchedulerOptions = {}) {
    super(info);
    this.#runner = runner;
    this.#options = options;
    this.#maxBatchCost = options.maxBatchCost ?? info.maxBatchSize;
    runner.onSlotFreed = () => this.#dispatchSoon();
  }

  override cost(request: InferRequest): number {
    return this.#options.cost?.(request) ?? super.cost(request);
  }

  async fingerprint(): Promise<string | undefined> {
    return this.#options.fingerprint?.();
  }

  protected execute(request: InferRequest): Promise<InferResponse> {
    return new Promise((resolve, reject) => {
      const priority = this.#priorityOf(request);
      const policy = this.#options.queuePolicyByPriority?.[priority] ?? this.#options.queuePolicy ?? {};
      const bytes = byteLength(request.inputs);
      const cost = this.cost(request);
      const price = request.bid ? Math.max(0, request.bid / cost) : 0;
      const share = this.#shares.of(request.caller, price > 0);
      this.#requireRoom(priority, policy, bytes, share);

      const arrivedAt = performance.now();
      const task: Task = {
        key: this.#batchKey(request),
        cost,
        level: priority,
        price,
        share,
        rank: this.#options.rank?.(request) ?? arrivedAt,
        request,
        priority,
        bytes,
        arrivedAt,
        hadCompany: this.statistics.inFlight > 1,
        resolve,
        reject,
        cancel: () => this.#refuse(task, request.signal?.reason),
        abortListeners: request.signal && abortListeners(request.signal),
        timer: undefined,
      };
      task.abortListeners?.add(task.cancel);
      this.#armTimeout(task, policy);
      this.#queue.add(task);
      this.#countQueued(task, 1);
      this.#dispatchSoon();
    });
  }

  protected override release(): Promise<void> {
    clearTimeout(this.#delayTimer);
    return this.#runner.stop();
  }

  #priorityOf({ priority = 0 }: InferRequest): number {
    const levels = this.#options.priorityLevels ?? 1;
    const known = Number.isInteger(priority) && priority >= 1 && priority <= levels;
    return known ? priority : (this.#options.defaultPriority ?? levels);
  }

  #batchKey(request: InferRequest): string {
    if (this.#maxBatchCost === 0) return "";
    if (this.#options.batchKey) return this.#options.batchKey(request);
    return shapeKey(request.inputs, this.info.inputs);
  }

  #requireRoom(priority: number, policy: QueuePolicy, bytes: number, share: Share): void {
    const maxSize = policy.maxQueueSize || DEFAULT_MAX_QUEUE_SIZE;
    const maxBytes = this.#options.maxQueueBytes ?? DEFAULT_MAX_QUEUE_BYTES;
    const freeSize = maxSize - (this.#queuedByPriority.get(priority) ?? 0);
    const freeBytes = maxBytes - this.#queuedBytes - bytes;
    let limit: string;
    if (freeSize <= 0) limit = `${maxSize} requests (max_queue_size)`;
    else if (this.#queue.size > 0 && freeBytes < 0) limit = `${maxBytes} bytes (maxQueueBytes)`;
    // A peer may hold as much as is still free, so one alone gets half and a newcomer always finds room.
    else if (share.isPeer && share.size > 0 && (share.size >= freeSize || share.bytes > freeBytes))
      limit = `this peer's share, ${share.size} requests`;
    else return;
    throw new PollenError("UNAVAILABLE", `the queue of model '${this.info.name}' is full at ${limit}`);
  }

  #armTimeout(task: Task, policy: QueuePolicy): void {
    const requested = policy.allowTimeoutOverride !== false && task.request.timeoutMicros;
    const micros = Math.min(policy.timeoutMicros || Infinity, requested || Infinity);
    if (micros / 1000 > MAX_TIMER_MS) return;
    task.timer = setTimeout(() => {
      if (policy.timeoutAction === "delay") {
        this.#queue.remove(task);
        task.level = Infinity;
        this.#queue.add(task);
      } else {
        const message = `request timeout expired after ${micros} µs in the queue of model '${this.info.name}'`;
        this.#refuse(task, new PollenError("UNAVAILABLE", message));
      }
    }, micros / 1000);
  }

  #countQueued(task: Task, change: 1 | -1): void {
    this.#queuedByPriority.set(task.priority, (this.#queuedByPriority.get(task.priority) ?? 0) + change);
    this.#queuedBytes += change * task.bytes;
    this.statistics.queued += change;
    this.#shares.count(task.share, change, task.bytes);
  }

  #leaveQueue(task: Task): void {
    this.#countQueued(task, -1);
    task.abortListeners?.delete(task.cancel);
    clearTimeout(task.timer);
  }

  #refuse(task: Task, reason: unknown): void {
    this.#queue.remove(task);
    this.#leaveQueue(task);
    task.reject(reason);
  }

  // Waiting for the end of this turn of the event loop gathers the requests that arrived together.
  #dispatchSoon(): void {
    if (this.#dispatchPending || this.#queue.size === 0) return;
    this.#dispatchPending = true;
    setImmediate(() => {
      this.#dispatchPending = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    for (let slots = this.#runner.freeSlots; slots > 0; slots = this.#runner.freeSlots) {
      const lane = this.#queue.nextLane(this.#isReady);
      if (!lane) return;
      const batch = this.#queue.take(lane, this.#batchCostLimit(lane[0], slots));
      for (const task of batch) {
        this.#shares.serve(task.share, task.cost);
        this.#leaveQueue(task);
      }
      void this.#runBatch(batch);
    }
  }

  #batchCostLimit(first: Task, freeSlots: number): number {
    // An operator who sets a delay has chosen full batches over latency.
    if (this.#options.maxQueueDelayMicros) return this.#maxBatchCost;
    const preferred = this.#runner.preferredBatchCost?.(first.request) ?? Infinity;
    const headway = first.price > 0 ? Infinity : this.#headway.freeCostLimit(performance.now());
    return Math.min(this.#maxBatchCost, preferred, headway, Math.ceil(this.#queue.cost / freeSlots));
  }

  readonly #isReady = (lane: readonly Task[]): boolean => {
    const { maxQueueDelayMicros, fullBatchCost = this.#maxBatchCost } = this.#options;
    const isLone = this.#queue.size === 1 && this.#runningBatches === 0;
    if (!maxQueueDelayMicros || isLone) return true;

    const waitMs = lane[0].arrivedAt + maxQueueDelayMicros / 1000 - performance.now();
    if (waitMs <= 0 || lane.reduce((cost, task) => cost + task.cost, 0) >= fullBatchCost) return true;
    this.#delayTimer ??= setTimeout(
      () => {
        this.#delayTimer = undefined;
        this.#dispatch();
      },
      Math.min(waitMs, MAX_TIMER_MS),
    );
    return false;
  };

  async #runBatch(batch: readonly Task[]): Promise<void> {
    this.#runningBatches++;
    await this.#answer(batch);
    this.#runningBatches--;
    this.#dispatch();
  }

  async #answer(batch: readonly Task[]): Promise<void> {
    const startedAt = performance.now();
    const requests = batch.map((task) => task.request);
    let responses: readonly Outcome[];
    try {
      const crowded = this.#queue.size > 0 || batch.some((task) => task.hadCompany);
      responses = await this.#runner.run(requests, crowded);
    } catch (error) {
      if (batch.length === 1) return batch[0].reject(error);
      // Halving finds the request at fault, and its neighbours still get their answers.
      const half = batch.length >> 1;
      await this.#answer(batch.slice(0, half));
      return this.#answer(batch.slice(half));
    }

    let rows = 0;
    for (let index = 0; index < batch.length; index++) {
      const task = batch[index];
      const outcome = responses[index];
      task.request.trace?.recordRun?.(task.arrivedAt, startedAt);
      if (outcome instanceof Error) {
        task.reject(outcome);
        continue;
      }
      rows += rowCount(this.info, task.request);
      this.statistics.queue.add(startedAt - task.arrivedAt);
      task.resolve(outcome);
    }
    const now = performance.now();
    this.statistics.recordExecution(rows, batch.length, now - startedAt);
    this.#headway.record(batch, now - startedAt, now);
  }
}
