const TICK_MS = 1000;
const MAX_RETRY_MS = 8000;

/** Something that should hold for as long as the peer runs, such as a connection to a bootstrap peer. */
export interface Duty {
  readonly key: string;
  run(): Promise<unknown>;
  /** How long to wait after this failure, if not the usual time. */
  restMs?(error: unknown): number | undefined;
}

/** Runs each duty that is due, once at a time, and waits longer after each failure in a row. */
export class Keeper {
  readonly #sources: (() => Iterable<Duty>)[] = [];
  #attempts = new Map<string, { delayMs: number; notBefore: number }>();
  readonly #timer = setInterval(() => this.tick(), TICK_MS).unref();

  /** `due` lists what does not hold at the moment. */
  add(due: () => Iterable<Duty>): void {
    this.#sources.push(due);
  }

  tick(): void {
    const previous = this.#attempts;
    this.#attempts = new Map();
    for (const { key, run, restMs } of this.#sources.flatMap((due) => [...due()])) {
      if (this.#attempts.has(key)) continue;
      const attempt = previous.get(key) ?? { delayMs: TICK_MS / 2, notBefore: 0 };
      this.#attempts.set(key, attempt);
      if (attempt.notBefore > performance.now()) continue;
      attempt.notBefore = Infinity;
      run().then(
        () => this.#attempts.delete(key),
        (error) => {
          attempt.notBefore = performance.now() + (restMs?.(error) ?? attempt.delayMs);
          attempt.delayMs = Math.min(attempt.delayMs * 2, MAX_RETRY_MS);
        },
      );
    }
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#sources.length = 0;
  }
}
