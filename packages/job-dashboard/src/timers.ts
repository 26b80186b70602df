import { MAX_TIMER_MS } from "@pollen-ml/core";

/** Calls back at a time of the clock, however far off. Returns the function that cancels it. */
export function runAt(time: number, callback: () => void): () => void {
  let timer: NodeJS.Timeout;
  const wait = () => {
    const delay = Math.max(0, time - Date.now());
    timer = delay > MAX_TIMER_MS ? setTimeout(wait, MAX_TIMER_MS) : setTimeout(callback, delay);
  };
  wait();
  return () => clearTimeout(timer);
}

/** Lets a polling loop sleep until something happens. A ring while it is awake is not lost. */
export class Bell {
  #rung = false;
  #wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.#rung = true;
    this.#wake?.();
  };

  /** Resolves at the next ring or after `timeoutMs`, and rejects once `signal` aborts. */
  async wait(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    if (!this.#rung && !signal?.aborted) {
      const timer = setTimeout(this.ring, timeoutMs);
      signal?.addEventListener("abort", this.ring);
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      clearTimeout(timer);
      signal?.removeEventListener("abort", this.ring);
    }
    this.#rung = false;
    signal?.throwIfAborted();
  }
}
