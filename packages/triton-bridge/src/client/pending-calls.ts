import { toPollenError } from "@pollen-ml/core";
import { ClientClosedError, ClientTimeoutError, ClientValueError, ModelClientError } from "./errors.js";
import type { Call } from "./transport.js";

/** The longest delay that `setTimeout` takes. Anything longer means no timeout. */
const MAX_TIMER_MS = 2 ** 31 - 1;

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
  /** One listener serves all the calls that share a signal; Node warns of more than ten. */
  readonly #bySignal = new Map<AbortSignal | undefined, Set<Interrupt>>();
  #closed = false;

  run<T>(start: () => Call<T>, { timeoutMs, signal, subject }: CallLimits): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new ClientClosedError();
      if (signal?.aborted) throw aborted(signal);
      checkTimeout("timeoutMs", timeoutMs);
      const call = begin(start);
      const release = () => {
        clearTimeout(timer);
        this.#unwatch(signal, interrupt);
      };
      const interrupt: Interrupt = (error) => {
        release();
        reject(error);
        call.cancel();
      };
      const timeOut = () => interrupt(new ClientTimeoutError(`${subject} timed out after ${timeoutMs} ms`));
      const timer = timeoutMs <= MAX_TIMER_MS ? setTimeout(timeOut, timeoutMs) : undefined;
      this.#watch(signal, interrupt);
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

  close(): void {
    this.#closed = true;
    for (const group of this.#bySignal.values())
      for (const interrupt of group) interrupt(new ClientClosedError());
  }

  #watch(signal: AbortSignal | undefined, interrupt: Interrupt): void {
    const group = this.#bySignal.get(signal);
    if (group) group.add(interrupt);
    else {
      this.#bySignal.set(signal, new Set([interrupt]));
      signal?.addEventListener("abort", this.#onAbort);
    }
  }

  #unwatch(signal: AbortSignal | undefined, interrupt: Interrupt): void {
    const group = this.#bySignal.get(signal);
    if (!group?.delete(interrupt) || group.size > 0 || !signal) return;
    this.#bySignal.delete(signal);
    signal.removeEventListener("abort", this.#onAbort);
  }

  readonly #onAbort = (event: Event): void => {
    const signal = event.target as AbortSignal;
    for (const interrupt of this.#bySignal.get(signal) ?? []) interrupt(aborted(signal));
  };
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
