import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker,
  workerData,
} from "node:worker_threads";
import { type ErrorCode, messageOf, PollenError, toPollenError } from "@pollen-ml/core";

type Call<T> = [message: T, poll: boolean, id: number];
type Reply = [id: number, value: unknown] | [id: number, value: undefined, code: ErrorCode, message: string];

// Waking a sleeping thread takes longer than a tiny model's run. For such calls each side polls briefly
// first: the caller for the reply, and the worker for the next call.
const REPLY_POLL_MS = 0.1;
const NEXT_CALL_POLL_MS = 0.3;

function poll<T>(port: MessagePort, durationMs: number): T | undefined {
  const deadline = performance.now() + durationMs;
  do {
    const received = receiveMessageOnPort(port);
    if (received) return received.message;
  } while (performance.now() < deadline);
  return undefined;
}

/** A worker thread that answers calls. Its script calls `answerCalls`. */
export class WorkerChannel {
  readonly #worker: Worker;
  readonly #port: MessagePort;
  readonly #calls = new Map<number, { resolve(value: never): void; reject(error: Error): void }>();
  #lastId = 0;
  #death: PollenError | undefined;

  constructor(script: string) {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1.on("message", (reply: Reply) => this.#settle(reply));
    // The parent's flags, such as --input-type, are not all valid for a worker.
    this.#worker = new Worker(script, { execArgv: [], workerData: port2, transferList: [port2] });
    this.#worker.on("error", (error) => this.#die(messageOf(error)));
    this.#worker.on("exit", (code) => this.#die(`exit code ${code}`));
  }

  get alive(): boolean {
    return this.#death === undefined;
  }

  /** Pass `quick` for a call that should take microseconds while nothing else wants the cores. */
  call<T>(message: unknown, transfer?: ArrayBuffer[], quick = false): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#death) throw this.#death;
      // Ids wrap while they are still small integers.
      this.#lastId = (this.#lastId + 1) % 2 ** 30;
      this.#port.postMessage([message, quick, this.#lastId] satisfies Call<unknown>, transfer);
      this.#calls.set(this.#lastId, { resolve, reject });
      const reply = quick && poll<Reply>(this.#port, REPLY_POLL_MS);
      if (reply) this.#settle(reply);
    });
  }

  /** Only between calls: ending a thread inside native code aborts the whole process. */
  async close(): Promise<void> {
    await this.#worker.terminate();
  }

  #settle([id, value, code, message]: Reply): void {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    if (code) call?.reject(new PollenError(code, message as string));
    else call?.resolve(value as never);
  }

  #die(cause: string): void {
    this.#death ??= new PollenError("UNAVAILABLE", `the model's worker died: ${cause}`);
    for (const call of this.#calls.values()) call.reject(this.#death);
    this.#calls.clear();
  }
}

/** The worker's side. The handler adds to `transfer` the buffers that its result gives away. */
export function answerCalls<T>(handle: (message: T, transfer: ArrayBuffer[]) => Promise<unknown>): void {
  const port: MessagePort = workerData;
  port.on("message", async (first: Call<T>) => {
    for (
      let call: Call<T> | undefined = first;
      call;
      call = call[1] ? poll(port, NEXT_CALL_POLL_MS) : undefined
    ) {
      const transfer: ArrayBuffer[] = [];
      try {
        port.postMessage([call[2], await handle(call[0], transfer)] satisfies Reply, transfer);
      } catch (error) {
        const { code, message } = toPollenError(error);
        port.postMessage([call[2], undefined, code, message] satisfies Reply);
      }
    }
  });
}
