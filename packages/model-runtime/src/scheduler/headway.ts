import type { Queued } from "./batch-queue.js";

/** How long after a paid batch the next is expected. */
const BIDDING_LASTS_MS = 1000;
/** Above 1, so that batches can grow on a model whose time does not depend on their size. */
const SLACK = 1.2;
/** A shorter wait is lost in the network's, and tiny models need their batches most. */
const SHORTEST_TARGET_MS = 1;
const SMOOTHING = 0.25;
/** One batch in this many tries twice the cost, since a few rows cannot grow by a fraction. */
const TRIAL_GAP = 64;

/** A batch that has started cannot be overtaken. So while callers bid, free batches stay about as short as theirs. */
export class Headway {
  #biddingUntil = 0;
  #paidMs = 0;
  #batches = 0;
  #freeCost = Infinity;

  /** The most cost that the next free batch should have. */
  freeCostLimit(now: number): number {
    return now < this.#biddingUntil ? this.#freeCost : Infinity;
  }

  record(batch: readonly Pick<Queued, "cost" | "price">[], durationMs: number, now: number): void {
    const isBidding = now < this.#biddingUntil;
    if (batch[0].price > 0) {
      if (!isBidding) this.#freeCost = Infinity;
      this.#paidMs += (isBidding ? SMOOTHING : 1) * (durationMs - this.#paidMs);
      this.#biddingUntil = now + BIDDING_LASTS_MS;
    } else if (isBidding) {
      const cost = batch.reduce((sum, item) => sum + item.cost, 0);
      const fitting = (cost * Math.max(SLACK * this.#paidMs, SHORTEST_TARGET_MS)) / durationMs;
      if (fitting < cost && batch.length > 1) this.#freeCost = fitting;
      else this.#freeCost = Math.max(this.#freeCost, fitting, ++this.#batches % TRIAL_GAP ? 0 : 2 * cost);
    }
  }
}
