import { abortListeners, MAX_TIMER_MS, toPollenError } from "@pollen-ml/core";
import { ClientClosedError, ClientTimeoutError, ClientValueError, ModelClientError } from "./errors.js";
import type { Call, Feed } from "./transport.js";

export interface CallLimits {
  readonly timeoutMs: number;
  readonly signal: AbortSignal | undefined;
  /** What the call does, for the message of a timeout. */
  readonly subject: string;
}

type Interrupt = (error: Error) => void;

export function checkTimeout(name: string, timeoutMs: number): number {
  if (typeof timeoutMs === "number" && timeoutMs > 0) return timeoutMs;
  throw new ClientValueError(`${name} must be a positive number of milliseconds, got ${timeoutMs}`);
}

/** Ends a client's calls on a timeout, an abort or `close`, whichever comes first. */
export class PendingCalls {
  readonly #pending = new Set<Interrupt>();
  #closed = false;

  run<T>(start: () => Call<T>, { timeoutMs, signal, subject }: CallLimits): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new ClientClosedError();
      if (signal?.aborted) throw aborted(signal);
      checkTimeout("timeoutMs", timeoutMs);
      const call = begin(start);
      const release = () => {
        clearTimeout(timer);
        this.#pending.delete(interrupt);
        listeners?.delete(abort);
      };
      const interrupt: Interrupt = (error) => {
        release();
        reject(error);
        call.cancel();
      };
      const timeOut = () => interrupt(new ClientTimeoutError(`${subject} timed out after ${timeoutMs} ms`));
      const timer = timeoutMs <= MAX_TIMER_MS ? setTimeout(timeOut, timeoutMs) : undefined;
      const abort = () => interrupt(aborted(signal as AbortSignal));
      const listeners = signal && abortListeners(signal).add(abort);
      this.#pending.add(interrupt);
      call.result.then(
        (value) => {
          release();
          resolve(value);
        },
        (error) => {
          release();
          reject(error);
        },
      );
    });
  }

  /** The items of a feed. The timeout is for each of them. */
  async *follow<T>(start: () => Feed<T>, limits: CallLimits): AsyncIterable<T> {
    let feed: Feed<T> | undefined;
    let items: AsyncIterator<T> | undefined;
    const next = () => {
      feed ??= start();
      items ??= feed.items[Symbol.asyncIterator]();
      return { result: items.next(), cancel: feed.cancel };
    };
    // The consumer may be busy between two items when the signal aborts.
    const cancel = () => feed?.cancel();
    const listeners = limits.signal && abortListeners(limits.signal).add(cancel);
    try {
      for (let item = await this.run(next, limits); !item.done; item = await this.run(next, limits))
        yield item.value;
    } finally {
      listeners?.delete(cancel);
      cancel();
    }
  }

  close(): void {
    this.#closed = true;
    for (const interrupt of this.#pending) interrupt(new ClientClosedError());
  }
}

function begin<T>(start: () => Call<T>): Call<T> {
  try {
    return start();
  } catch (cause) {
    throw cause instanceof ModelClientError
      ? cause
      : new ClientValueError(toPollenError(cause).message, { cause });
  }
}

function aborted({ reason }: AbortSignal): ModelClientError {
  const { code, message } = toPollenError(reason, "CANCELLED");
  return code === "DEADLINE_EXCEEDED"
    ? new ClientTimeoutError(message)
    : new ModelClientError("CANCELLED", message, { cause: reason });
}
