import { type PollenError, toPollenError } from "./errors.js";

export function abortReason(signal: AbortSignal): PollenError {
  return toPollenError(signal.reason, "CANCELLED");
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortReason(signal);
}

export class AbortListeners {
  readonly #signal: AbortSignal;
  readonly #listeners = new Set<() => void>();
  readonly #notify = () => {
    for (const listener of this.#listeners) listener();
  };

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  add(listener: () => void): this {
    if (this.#listeners.size === 0) this.#signal.addEventListener("abort", this.#notify);
    this.#listeners.add(listener);
    return this;
  }

  delete(listener: () => void): void {
    // Node.js never collects a signal from `AbortSignal.any` that still has a listener.
    if (this.#listeners.delete(listener) && this.#listeners.size === 0)
      this.#signal.removeEventListener("abort", this.#notify);
  }
}

const listenersBySignal = new WeakMap<AbortSignal, AbortListeners>();

/**
 * The callbacks to run when `signal` aborts. Thousands of requests may share one signal, and an
 * `EventTarget` both scans its listeners on every change and warns past ten.
 */
export function abortListeners(signal: AbortSignal): AbortListeners {
  let listeners = listenersBySignal.get(signal);
  if (!listeners) {
    listeners = new AbortListeners(signal);
    listenersBySignal.set(signal, listeners);
  }
  return listeners;
}
