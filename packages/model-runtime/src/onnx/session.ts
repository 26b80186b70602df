import { createRequire } from "node:module";
import { messageOf, PollenError } from "@pollen-ml/core";
import type { Tensors } from "../model.js";
import { fromPortable, toPortable } from "../pool/portable-tensors.js";
import { WorkerChannel } from "../pool/worker-channel.js";
import type { GraphSignature, RunResult, SessionSettings, WorkerCall } from "./messages.js";

export interface RunOptions {
  /** The outputs to compute. All by default. */
  readonly outputs?: readonly string[];
  /** The inputs were made for this run, so their buffers may move to the worker instead of being copied. */
  readonly disposable?: boolean;
}

const QUICK_RUN_MS = 0.05;

/** One ONNX Runtime session on a thread of its own. It takes one run at a time. */
export class OnnxSession {
  readonly signature: GraphSignature;
  readonly threads: number;
  /** The time that ONNX Runtime spent on the last run. */
  lastRunMs = 0;
  readonly #channel: WorkerChannel;

  private constructor(channel: WorkerChannel, signature: GraphSignature, threads: number) {
    this.#channel = channel;
    this.signature = signature;
    this.threads = threads;
  }

  static async open(settings: SessionSettings): Promise<OnnxSession> {
    // ONNX Runtime reports usage to its maker unless told otherwise.
    process.env.ORT_DISABLE_TELEMETRY ??= "1";
    const channel = new WorkerChannel(createRequire(import.meta.url).resolve("#onnx-worker"));
    try {
      const signature = await channel.call<GraphSignature>(["load", settings] satisfies WorkerCall);
      return new OnnxSession(channel, signature, settings.threads);
    } catch (cause) {
      await channel.close();
      if (cause instanceof PollenError && cause.code === "FAILED_PRECONDITION") throw cause;
      throw new PollenError("INVALID_ARGUMENT", `cannot load ${settings.path}: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  get alive(): boolean {
    return this.#channel.alive;
  }

  /** `hasMachine` says that nothing else wants the cores. */
  async run(
    inputs: Tensors,
    hasMachine: boolean,
    { outputs, disposable = false }: RunOptions = {},
  ): Promise<Tensors> {
    const transfer: ArrayBuffer[] = [];
    const call: WorkerCall = ["run", toPortable(inputs, transfer, disposable), outputs];
    const [results, durationMs] = await this.#channel.call<RunResult>(
      call,
      transfer,
      hasMachine && this.lastRunMs < QUICK_RUN_MS,
    );
    this.lastRunMs = durationMs;
    return fromPortable(results);
  }

  async close(): Promise<void> {
    if (this.alive) await this.#channel.call(["release"] satisfies WorkerCall);
    await this.#channel.close();
  }
}
