import type { InferRequest } from "@pollen-ml/model-runtime";
import { Tensor } from "@pollen-ml/tensor-serialization";
import type { Sequence } from "./template.js";

export interface BatchPolicy {
  /** The most tokens in a batch of several texts. */
  readonly maxTokens: number;
  /** The most by which the lengths in a batch may differ, as a factor. */
  readonly lengthRatio: number;
}

/** Texts of one request and of similar length, which the scheduler treats as a request of their own. */
export interface Part extends InferRequest {
  readonly sequences: readonly Sequence[];
  /** Where each sequence is in the whole request. */
  readonly rows: readonly number[];
  readonly tokens: number;
  readonly lane: string;
  readonly clock: Clock;
  readonly rank: number;
  /** The part did not have to wait for a share of the clock. */
  readonly opening: boolean;
}

interface Clock {
  now: number;
  requests: number;
}

type Terms = Pick<InferRequest, "priority" | "timeoutMicros" | "caller" | "signal">;

/** Keeps requests that arrive during one batch in their order. */
const ARRIVAL_TICK = 1e-3;

interface Group {
  readonly rows: number[];
  readonly lane: number;
  tokens: number;
}

/**
 * Cuts requests into parts and ranks them by fair queuing. The clock counts the tokens that each waiting
 * request has been given, and a part is due when its request's earlier tokens have passed. So a newcomer
 * goes next however much is queued, and everything queued keeps moving however many newcomers follow.
 */
export class BatchPlanner {
  readonly #policy: BatchPolicy;
  /** The scheduler orders priorities, bids and callers before ranks, so each of those keeps its own time. */
  readonly #clocks = new Map<string, Clock>();

  constructor(policy: BatchPolicy) {
    this.#policy = policy;
  }

  /** Calls `run` with a request's parts. `price` is its bid for each token. */
  async withParts<T>(
    sequences: readonly Sequence[],
    terms: Terms,
    price: number,
    run: (parts: Part[]) => Promise<T>,
  ): Promise<T> {
    const key = `${terms.priority || 0} ${price > 0} ${terms.caller}`;
    const clock = this.#clocks.get(key) ?? { now: 0, requests: 0 };
    this.#clocks.set(key, clock);
    clock.requests++;
    try {
      return await run(this.#plan(sequences, terms, price, clock));
    } finally {
      if (--clock.requests === 0) this.#clocks.delete(key);
    }
  }

  #plan(sequences: readonly Sequence[], terms: Terms, price: number, clock: Clock): Part[] {
    const { priority, timeoutMicros, caller, signal } = terms;
    const total = sequences.reduce((sum, { ids }) => sum + ids.length, 0);
    // Small requests have lanes of their own, so that their batches are not filled up with bulk work.
    const small = total <= this.#policy.maxTokens;
    clock.now += ARRIVAL_TICK;
    // Rounded so that the scheduler finds the very same price in every part, and keeps their order.
    const exactPrice = Math.fround(price);
    let before = 0;
    return this.#group(sequences).map(({ rows, tokens, lane }) => {
      const lengths = Int32Array.from(rows, (row) => sequences[row].ids.length);
      const part = {
        inputs: { lengths: new Tensor("INT32", [rows.length], lengths) },
        priority,
        timeoutMicros,
        caller,
        bid: exactPrice * tokens,
        signal,
        sequences: rows.map((row) => sequences[row]),
        rows,
        tokens,
        lane: `${small ? "small" : "bulk"} ${lane}`,
        clock,
        rank: clock.now + (small ? -1 : before),
        opening: small || before === 0,
      };
      before += tokens;
      return part;
    });
  }

  #group(sequences: readonly Sequence[]): Group[] {
    const { maxTokens, lengthRatio } = this.#policy;
    const longestFirst = [...sequences.keys()].sort(
      (a, b) => sequences[b].ids.length - sequences[a].ids.length,
    );
    const groups: Group[] = [];
    for (const row of longestFirst) {
      const tokens = sequences[row].ids.length;
      const lane = Math.floor(Math.log(tokens) / Math.log(lengthRatio));
      const last = groups.at(-1);
      if (last?.lane === lane && last.tokens + tokens <= maxTokens) {
        last.rows.push(row);
        last.tokens += tokens;
      } else {
        groups.push({ rows: [row], tokens, lane });
      }
    }
    return groups;
  }
}

/** Moves the clocks as a batch starts. */
export function advanceClocks(batch: readonly Part[]): void {
  const [first] = batch;
  first.clock.now = Math.max(first.clock.now, first.rank);
  for (const { opening, tokens, clock } of batch) if (opening) clock.now += tokens / clock.requests;
}
