import type { Worker } from "node:worker_threads";
import { type ErrorCode, PollenError, throwIfAborted, toPollenError } from "@pollen-ml/core";
import { bytesOf, elementsOf } from "../bytes.js";
import type { FixedDType, TypedArray } from "../dtype.js";
import { elementCount, type Shape, Tensor } from "../tensor.js";
import type { Compression, TensorMessage } from "./messages.js";
import { deserializeTensor, type SerializeOptions, serializeTensor } from "./serialize.js";

export type Job =
  | { message: TensorMessage }
  | { dtype: FixedDType; shape: Shape; data: TypedArray; options: SerializeOptions };
export type Outcome = { result: unknown } | { error: { code: ErrorCode; message: string } };

/** Below this a codec holds the event loop for about a millisecond, less than the trip to a thread is worth. */
const MIN_BACKGROUND_ELEMENTS = 2 ** 18;
const IDLE_MS = 10_000;

// Looked up rather than imported, so that bundlers for browsers find no Node.js module here.
const threads = globalThis.process?.getBuiltinModule?.("node:worker_threads");
const WORKER_PATH = "../../dist/hivemind/worker.js";

/** A thread that takes one job at a time, starts when needed and ends when idle. */
class CodecThread {
  #worker?: Worker;
  /** Inputs are copied here. Reusing it avoids the page faults that are most of a fresh copy's cost. */
  #staging?: Uint8Array;
  #queue: Promise<unknown> = Promise.resolve();
  #idleTimer?: NodeJS.Timeout;

  run<T>(input: Uint8Array, toJob: (shared: Uint8Array) => Job, signal?: AbortSignal): Promise<T> {
    const result = this.#queue.then(async () => {
      throwIfAborted(signal);
      const outcome = await this.#exchange(toJob(this.#stage(input)));
      if ("error" in outcome) throw new PollenError(outcome.error.code, outcome.error.message);
      return outcome.result as T;
    });
    this.#queue = result.catch(() => {}).then(() => {});
    return result;
  }

  #stage(input: Uint8Array): Uint8Array {
    if (!this.#staging || this.#staging.length < input.length) {
      this.#staging = new Uint8Array(new SharedArrayBuffer(input.length));
    }
    // `set` copies into shared memory a word at a time, where Buffer's `fill` uses memcpy.
    if (input.length > 0) Buffer.from(this.#staging.buffer, 0, input.length).fill(input);
    return this.#staging.subarray(0, input.length);
  }

  async #exchange(job: Job): Promise<Outcome> {
    clearTimeout(this.#idleTimer);
    this.#worker ??= new threads.Worker(new URL(WORKER_PATH, import.meta.url), { execArgv: [] });
    const worker = this.#worker;
    worker.ref();
    try {
      worker.postMessage(job);
      const [outcome] = await process.getBuiltinModule("node:events").once(worker, "message");
      worker.unref();
      this.#idleTimer = setTimeout(() => this.#stop(), IDLE_MS).unref();
      return outcome;
    } catch (error) {
      this.#stop();
      throw toPollenError(error);
    }
  }

  #stop(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
    this.#staging = undefined;
  }
}

const thread = new CodecThread();

function staysHere(compression: Compression | undefined, shape: Shape): boolean {
  return !threads || !compression || elementCount(shape) < MIN_BACKGROUND_ELEMENTS;
}

/** `serializeTensor`, on a worker thread in Node.js when a large tensor is compressed. Leave it unchanged meanwhile. */
export async function serializeTensorAsync(
  tensor: Tensor,
  { signal, ...options }: SerializeOptions & { readonly signal?: AbortSignal } = {},
): Promise<TensorMessage> {
  const { dtype, shape } = tensor;
  if (dtype === "BYTES" || staysHere(options.compression, shape)) return serializeTensor(tensor, options);
  const toJob = (shared: Uint8Array) => ({ dtype, shape, data: elementsOf(dtype, shared), options });
  return thread.run(bytesOf(tensor.data as TypedArray), toJob, signal);
}

/** `deserializeTensor`, on a worker thread in Node.js when a large tensor is compressed. */
export async function deserializeTensorAsync(
  message: TensorMessage,
  { signal }: { readonly signal?: AbortSignal } = {},
): Promise<Tensor> {
  if (staysHere(message.compression, message.size)) return deserializeTensor(message);
  const toJob = (buffer: Uint8Array) => ({ message: { ...message, buffer } });
  const { dtype, shape, data } = await thread.run<Tensor>(message.buffer, toJob, signal);
  return new Tensor(dtype, shape, data);
}
