import { availableCpus, availableMemory } from "./machine.js";

export interface ComputePoolOptions {
  /** The CPUs that the process really has, by default. */
  readonly threads?: number;
  /** The memory for model weights. Half of what the process may use, by default. */
  readonly memoryBytes?: number;
}

/** The budget of threads and memory that the models of one process share. */
export class ComputePool {
  static #shared: ComputePool | undefined;

  static get shared(): ComputePool {
    ComputePool.#shared ??= new ComputePool();
    return ComputePool.#shared;
  }

  readonly threads: number;
  /** May fall below zero: a model with nothing running can always start a batch, so that none starves. */
  freeThreads: number;
  /** May fall below zero: a model's first copy always loads, and only further copies need room. */
  freeBytes: number;
  /** Called when threads come back. */
  readonly listeners = new Set<() => void>();

  constructor(options: ComputePoolOptions = {}) {
    this.threads = options.threads ?? availableCpus();
    this.freeThreads = this.threads;
    this.freeBytes = options.memoryBytes ?? availableMemory() / 2;
  }

  takeThreads(count: number): void {
    this.freeThreads -= count;
  }

  returnThreads(count: number): void {
    this.freeThreads += count;
    for (const listener of this.listeners) listener();
  }
}
