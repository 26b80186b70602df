import { parentPort, type TransferListItem, Worker } from "node:worker_threads";
import { type ErrorCode, messageOf, PollenError, toPollenError } from "@pollen-ml/core";

type Reply = { value: unknown } | { code: ErrorCode; message: string };

/** A worker thread that answers one call at a time. Its script calls `answerCalls`. */
export class WorkerChannel {
  readonly #worker: Worker;
  #call: { resolve(value: never): void; reject(error: Error): void } | undefined;
  #death: PollenError | undefined;

  constructor(script: string) {
    // The parent's flags, such as --input-type, are not all valid for a worker.
    this.#worker = new Worker(script, { execArgv: [] });
    this.#worker.on("message", (reply: Reply) => {
      if ("value" in reply) this.#call?.resolve(reply.value as never);
      else this.#call?.reject(new PollenError(reply.code, reply.message));
    });
    this.#worker.on("error", (error) => this.#die(messageOf(error)));
    this.#worker.on("exit", (code) => this.#die(`exit code ${code}`));
  }

  get alive(): boolean {
    return this.#death === undefined;
  }

  call<T>(message: unknown, transfer?: TransferListItem[]): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#death) throw this.#death;
      this.#call = { resolve, reject };
      this.#worker.postMessage(message, transfer);
    });
  }

  /** Only between calls: ending a thread inside native code aborts the whole process. */
  async close(): Promise<void> {
    await this.#worker.terminate();
  }

  #die(cause: string): void {
    this.#death ??= new PollenError("UNAVAILABLE", `the model's worker died: ${cause}`);
    this.#call?.reject(this.#death);
  }
}

/** The worker's side. The handler adds to `transfer` the buffers that its result gives away. */
export function answerCalls<T>(handle: (message: T, transfer: ArrayBuffer[]) => Promise<unknown>): void {
  parentPort?.on("message", async (message: T) => {
    const transfer: ArrayBuffer[] = [];
    try {
      parentPort?.postMessage({ value: await handle(message, transfer) } satisfies Reply, transfer);
    } catch (error) {
      const { code, message } = toPollenError(error);
      parentPort?.postMessage({ code, message } satisfies Reply);
    }
  });
}
