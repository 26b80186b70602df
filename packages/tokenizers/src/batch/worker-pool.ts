import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { messageOf } from "@pollen-ml/core";
import type { Helpers } from "../platform/platform.js";
import type { Chunk, EncodedChunk } from "./chunk.js";

/** Beyond this, the calling thread cannot hand out texts and wrap results fast enough. */
const MAX_THREADS = 8;
/** Enough that a worker does not run dry while the calling thread is busy with a chunk of its own. */
const CHUNKS_PER_WORKER = 3;
const IDLE_MS = 10_000;

interface Member {
  readonly worker: Worker;
  /** One for each chunk that the worker has, in order. */
  readonly waiting: ((encoded: EncodedChunk | undefined) => void)[];
  isReady: boolean;
}

/** Hugging Face's variable, with its spellings of "no". */
function isParallelismOn(): boolean {
  return !/^(|off|false|f|no|n|0)$/i.test(process.env.TOKENIZERS_PARALLELISM ?? "on");
}

/** Threads that each hold a copy of one tokenizer. They keep the process alive only while they have work. */
export class WorkerPool implements Helpers {
  readonly #definition: () => string;
  readonly #members = new Set<Member>();
  #idleTimer: NodeJS.Timeout | undefined;
  /** Set once a worker could not run, as in a bundle that left its script out. */
  #isBroken = false;

  constructor(definition: () => string) {
    this.#definition = definition;
  }

  get size(): number {
    return this.#members.size;
  }

  countFor(threads: number | undefined): number {
    if (this.#isBroken || !isParallelismOn()) return 0;
    return (threads ?? Math.min(availableParallelism(), MAX_THREADS)) - 1;
  }

  start(count: number): void {
    try {
      const workerData = this.size < count && this.#definition();
      while (this.size < count)
        this.#add(
          new Worker(createRequire(import.meta.url).resolve("#worker"), { workerData, execArgv: [] }),
        );
    } catch (error) {
      this.#giveUp(error);
    }
    this.#idleTimer ??= setTimeout(() => this.#stopIfIdle(), IDLE_MS).unref();
    this.#idleTimer.refresh();
  }

  offer(chunk: Chunk, count: number): Promise<EncodedChunk | undefined> | undefined {
    const free = [...this.#members]
      .slice(0, count)
      .filter(({ isReady, waiting }) => isReady && waiting.length < CHUNKS_PER_WORKER);
    if (free.length === 0) return undefined;
    const { worker, waiting } = free.reduce((best, member) =>
      member.waiting.length < best.waiting.length ? member : best,
    );
    this.#idleTimer?.refresh();
    worker.ref();
    worker.postMessage(chunk);
    return new Promise((resolve) => waiting.push(resolve));
  }

  async stop(): Promise<void> {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    const members = [...this.#members];
    this.#members.clear();
    await Promise.all(members.map(({ worker }) => worker.terminate()));
  }

  #add(worker: Worker): void {
    const member: Member = { worker, waiting: [], isReady: false };
    this.#members.add(member);
    worker.on("message", (encoded?: EncodedChunk) => {
      member.isReady = true;
      member.waiting.shift()?.(encoded);
      // One that is being stopped has to hold the process until it has gone.
      if (member.waiting.length === 0 && this.#members.has(member)) worker.unref();
    });
    worker.on("error", (error) => this.#giveUp(error));
    worker.on("exit", () => {
      this.#members.delete(member);
      for (const resolve of member.waiting) resolve(undefined);
    });
    worker.unref();
  }

  #giveUp(error: unknown): void {
    if (!this.#isBroken)
      process.emitWarning(`tokenizer threads failed, so batches use one thread: ${messageOf(error)}`);
    this.#isBroken = true;
  }

  #stopIfIdle(): void {
    if ([...this.#members].some(({ waiting }) => waiting.length > 0)) this.#idleTimer?.refresh();
    else void this.stop();
  }
}
