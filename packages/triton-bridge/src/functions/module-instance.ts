import { stat } from "node:fs/promises";
import { createRequire } from "node:module";
import { invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import { type Outcome, WorkerChannel } from "@pollen-ml/model-runtime";
import type { Instance } from "./instance.js";
import {
  type ModuleCall,
  type ModuleDescription,
  type PortableOutcome,
  packRequests,
  unpackOutcome,
} from "./module-messages.js";
import type { FunctionRequest, ModelContext } from "./types.js";

function send<T>(channel: WorkerChannel, call: ModuleCall, transfer?: ArrayBuffer[]): Promise<T> {
  return channel.call<T>(call, transfer);
}

/** A JavaScript module in a worker thread. A worker that dies is replaced on the next call. */
export class ModuleInstance implements Instance {
  readonly #path: string;
  #channel: WorkerChannel | undefined;
  #context: ModelContext | undefined;
  #modifiedAt: number | undefined;
  #restart: Promise<void> | undefined;
  #streamCount = 0;
  #workerCount = 0;

  constructor(path: string) {
    this.#path = path;
  }

  get deaths(): number {
    return this.#workerCount - (this.#channel?.alive ? 1 : 0);
  }

  /** The first of two steps, since the context depends on what the module exports. */
  async import(): Promise<ModuleDescription> {
    const { mtimeMs } = await stat(this.#path);
    this.#modifiedAt ??= mtimeMs;
    if (mtimeMs !== this.#modifiedAt) {
      throw new PollenError("UNAVAILABLE", `${this.#path} changed after it was loaded; load the model again`);
    }
    this.#channel = new WorkerChannel(createRequire(import.meta.url).resolve("#module-worker"));
    this.#workerCount++;
    return this.#setUp(["import", this.#path]);
  }

  start(context: ModelContext): Promise<void> {
    this.#context = context;
    return this.#setUp(["start", context]);
  }

  async run(requests: readonly FunctionRequest[]): Promise<Outcome[]> {
    const transfer: ArrayBuffer[] = [];
    const call: ModuleCall = ["run", packRequests(requests, transfer)];
    return (await send<PortableOutcome[]>(await this.#live(), call, transfer)).map(
      unpackOutcome,
    ) as Outcome[];
  }

  /** The worker's generator advances only when it is asked to, so a slow caller holds it back. */
  async *stream(requests: readonly FunctionRequest[]): AsyncIterable<(Outcome | undefined)[]> {
    const channel = await this.#live();
    const id = this.#streamCount++;
    const transfer: ArrayBuffer[] = [];
    await send(channel, ["open", id, packRequests(requests, transfer)], transfer);
    requests.forEach(({ signal }, index) => {
      const abort = () => send(channel, ["abort", id, index]).catch(() => {});
      if (signal?.aborted) abort();
      else signal?.addEventListener("abort", abort);
    });
    try {
      const next = () => send<PortableOutcome[] | undefined>(channel, ["next", id]);
      for (let outcomes = await next(); outcomes; outcomes = await next()) yield outcomes.map(unpackOutcome);
    } finally {
      if (channel.alive) await send(channel, ["end", id]);
    }
  }

  async close(): Promise<void> {
    const channel = this.#channel;
    if (channel?.alive && this.#context) {
      await send(channel, ["finalize"]).catch((error) =>
        process.emitWarning(`${this.#path}: ${messageOf(error)}`),
      );
    }
    await channel?.close();
  }

  async #setUp<T>(call: ModuleCall): Promise<T> {
    const channel = this.#channel as WorkerChannel;
    try {
      return await send<T>(channel, call);
    } catch (cause) {
      await channel.close();
      throw invalidArgument(`cannot load ${this.#path}: ${messageOf(cause)}`, { cause });
    }
  }

  async #live(): Promise<WorkerChannel> {
    if (!this.#channel?.alive) {
      this.#restart ??= this.import()
        .then(() => this.start(this.#context as ModelContext))
        .catch((cause) => {
          throw new PollenError("UNAVAILABLE", messageOf(cause), { cause });
        })
        .finally(() => {
          this.#restart = undefined;
        });
    }
    await this.#restart;
    return this.#channel as WorkerChannel;
  }
}
