import { createRequire } from "node:module";
import { invalidArgument, messageOf, toPollenError } from "@pollen-ml/core";
import {
  type BatchRunner,
  type ComputePool,
  fromPortable,
  type InferRequest,
  type InferResponse,
  type Model,
  WorkerChannel,
} from "@pollen-ml/model-runtime";
import type { CacheUsage } from "./attention-cache.js";
import type { SpanCall, SpanReply, SpanSettings, Step } from "./messages.js";

/** A caller that is not on a stream can vanish without a word. */
const SESSION_IDLE_MS = 600_000;
const SWEEP_MS = 30_000;

/** A span's engine on a thread of its own. */
export class SpanRunner implements BatchRunner {
  freeSlots = 1;
  onSlotFreed?: () => void;
  /** Those of the model that it runs for. */
  statistics: Model["statistics"] | undefined;
  usage: CacheUsage;
  /** What each queued request asks for. */
  readonly steps = new WeakMap<InferRequest, Step>();
  readonly #settings: SpanSettings;
  readonly #pool: ComputePool;
  readonly #weightBytes: number;
  readonly #sweeper: NodeJS.Timeout;
  #channel: WorkerChannel | undefined;
  #reopening: NodeJS.Immediate | undefined;
  #lastCall: Promise<unknown> = Promise.resolve();

  constructor(settings: SpanSettings, pool: ComputePool, weightBytes: number) {
    this.#settings = settings;
    this.#pool = pool;
    this.#weightBytes = weightBytes;
    this.usage = { sessions: 0, bytes: 0, maxBytes: settings.cacheBytes };
    pool.freeBytes -= weightBytes;
    const sweep = () => this.usage.sessions > 0 && this.#call(["expire", SESSION_IDLE_MS]).catch(() => {});
    this.#sweeper = setInterval(sweep, SWEEP_MS).unref();
  }

  /** A batch runs ahead only if nobody waits. Each response says whether other sessions wanted the span too. */
  async run(requests: readonly InferRequest[], crowded: boolean): Promise<InferResponse[]> {
    const { threads } = this.#settings;
    clearImmediate(this.#reopening);
    this.freeSlots = 0;
    this.#pool.takeThreads(threads);
    try {
      const steps = requests.map((each) => this.steps.get(each) as Step);
      const ahead = this.statistics?.queued ? 0 : Math.min(...steps.map((step) => step.ahead));
      const [, outputs = []] = await this.#call(["step", steps, ahead]);
      const responses = outputs.map((tensors) => ({
        outputs: fromPortable(tensors),
        parameters: { crowded },
      }));
      // The scheduler puts all the time down to one step, and chains are chosen by the mean time of a step.
      const taken = ahead > 0 ? responses[0].outputs.tokens.shape[0] : 1;
      for (let step = 1; step < taken; step++) this.statistics?.recordExecution(steps.length, 0, 0);
      return responses;
    } finally {
      this.#pool.returnThreads(threads);
      this.#reopenSoon();
    }
  }

  async close(session: string): Promise<void> {
    await this.#call(["close", session]);
  }

  async stop(): Promise<void> {
    clearInterval(this.#sweeper);
    if (this.#channel?.alive) await this.#call(["release"]);
    await this.#channel?.close();
    this.#pool.freeBytes += this.#weightBytes;
  }

  // The sessions just answered get a turn to queue their next steps. Otherwise those that were waiting would
  // go without them, and the two groups would alternate in half-empty batches for ever.
  #reopenSoon(): void {
    this.#reopening = setImmediate(() => {
      this.freeSlots = 1;
      this.onSlotFreed?.();
    });
  }

  #call(call: SpanCall): Promise<SpanReply> {
    const reply = this.#lastCall.then(async () => {
      const channel = this.#channel?.alive ? this.#channel : await this.#start();
      const answer = await channel.call<SpanReply>(call);
      [this.usage] = answer;
      return answer;
    });
    this.#lastCall = reply.catch(() => {});
    return reply;
  }

  /** Also after a worker's death, which costs the sessions their caches and nothing else. */
  async #start(): Promise<WorkerChannel> {
    // ONNX Runtime reports usage to its maker unless told otherwise.
    process.env.ORT_DISABLE_TELEMETRY ??= "1";
    const channel = new WorkerChannel(createRequire(import.meta.url).resolve("#span-worker"));
    try {
      await channel.call(["load", this.#settings] satisfies SpanCall);
    } catch (cause) {
      await channel.close();
      if (toPollenError(cause).code === "FAILED_PRECONDITION") throw cause;
      throw invalidArgument(`cannot load ${this.#settings.path}: ${messageOf(cause)}`, { cause });
    }
    this.#channel = channel;
    return channel;
  }
}
