import type { InferRequest } from "../model.js";
import type { BatchRunner, Outcome } from "./options.js";

/** Opens a runner when its first request comes. If that fails, the request does, and the next tries again. */
export class DeferredRunner implements BatchRunner {
  onSlotFreed?: () => void;
  readonly #open: () => Promise<BatchRunner>;
  #runner: BatchRunner | undefined;
  #opening = false;

  constructor(open: () => Promise<BatchRunner>) {
    this.#open = open;
  }

  get freeSlots(): number {
    return this.#runner?.freeSlots ?? (this.#opening ? 0 : 1);
  }

  preferredBatchCost(first: InferRequest): number {
    return this.#runner ? (this.#runner.preferredBatchCost?.(first) ?? Infinity) : 0;
  }

  async run(requests: readonly InferRequest[], crowded: boolean): Promise<readonly Outcome[]> {
    if (!this.#runner) {
      this.#opening = true;
      try {
        this.#runner = await this.#open();
        this.#runner.onSlotFreed = () => this.onSlotFreed?.();
      } finally {
        this.#opening = false;
      }
    }
    return this.#runner.run(requests, crowded);
  }

  async stop(): Promise<void> {
    await this.#runner?.stop();
  }
}
