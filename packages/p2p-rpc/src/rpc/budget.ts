import { limitExceeded, PollenError } from "@pollen-ml/core";
import type { Limits } from "../limits.js";

/** What a connection may hold however much the others do, so that they cannot stop its small calls. */
export const RESERVED_BYTES = 512 * 1024;

/** The bytes that all of a peer's connections hold in one direction. */
export class Pool {
  used = 0;

  constructor(
    readonly subject: string,
    readonly limits: Limits,
  ) {}

  /** Not LIMIT_EXCEEDED: the call is not at fault, and may succeed later or at another peer. */
  refusal(more: number): PollenError | undefined {
    const max = this.limits.maxTotalBufferedBytes;
    if (this.used + more <= max) return undefined;
    const message = `the peer is full at ${max} bytes of ${this.subject} (maxTotalBufferedBytes)`;
    return new PollenError("UNAVAILABLE", message);
  }
}

/** One connection's part of a pool. */
class Allowance {
  used = 0;

  constructor(readonly pool: Pool) {}

  /** Why it may not hold `more`, if it may not. */
  refusal(more: number): PollenError | undefined {
    const { pool } = this;
    const [wanted, max] = [this.used + more, pool.limits.maxBufferedBytes];
    if (wanted > max)
      return limitExceeded(pool.subject, wanted, { name: "maxBufferedBytes", max, unit: "bytes" });
    return wanted > RESERVED_BYTES ? pool.refusal(more) : undefined;
  }

  add(bytes: number): void {
    this.used += bytes;
    this.pool.used += bytes;
  }
}

/** What the calls of one connection hold between them. */
export interface Budget {
  readonly limits: Limits;
  /** Received and not yet read. */
  readonly unread: Allowance;
  /** Replies that wait for the caller to take them. */
  readonly unsent: Allowance;
}

/** Returns the function that makes the budget of each of a peer's connections. */
export function budgetsWithin(limits: Limits): () => Budget {
  const [unread, unsent] = [new Pool("unread input", limits), new Pool("unsent output", limits)];
  return () => ({ limits, unread: new Allowance(unread), unsent: new Allowance(unsent) });
}
