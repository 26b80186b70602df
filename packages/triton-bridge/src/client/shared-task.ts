import type { Call } from "./transport.js";

/** Work that concurrent callers share. It stops when the last of them cancels, and starts afresh after it ends. */
export class SharedTask<T> {
  readonly #work: (signal: AbortSignal) => Promise<T>;
  #running: { result: Promise<T>; controller: AbortController; callers: number } | undefined;

  constructor(work: (signal: AbortSignal) => Promise<T>) {
    this.#work = work;
  }

  join(): Call<T> {
    const running = this.#running ?? this.#start();
    running.callers++;
    const cancel = () => {
      if (--running.callers > 0) return;
      this.#running = undefined;
      running.controller.abort();
    };
    return { result: running.result, cancel };
  }

  #start() {
    const controller = new AbortController();
    const result = this.#work(controller.signal).finally(() => {
      if (this.#running?.controller === controller) this.#running = undefined;
    });
    this.#running = { result, controller, callers: 0 };
    return this.#running;
  }
}
