/** What one caller has in a queue. Its paid and its free requests count apart. */
export interface Share {
  /** Empty for the node's own free requests. */
  readonly id: string;
  readonly isPeer: boolean;
  size: number;
  bytes: number;
  /** The cost that it has been served, on a clock that all shares follow. The least goes next. */
  served: number;
}

/** Start-time fair queuing between callers. A caller that was away has saved up nothing. */
export class Shares {
  readonly #own: Share = { id: "", isPeer: false, size: 0, bytes: 0, served: 0 };
  readonly #waiting = new Map<string, Share>();
  /** Paid work always goes first, so it must not move the clock of the free work. */
  #freeClock = 0;
  #paidClock = 0;

  of(caller: string | undefined, paid: boolean): Share {
    if (caller === undefined && !paid) {
      if (this.#own.size === 0) this.#own.served = Math.max(this.#own.served, this.#freeClock);
      return this.#own;
    }
    const id = `${paid ? "paid" : "free"} ${caller ?? ""}`;
    const served = paid ? this.#paidClock : this.#freeClock;
    return this.#waiting.get(id) ?? { id, isPeer: caller !== undefined, size: 0, bytes: 0, served };
  }

  count(share: Share, change: 1 | -1, bytes: number): void {
    share.size += change;
    share.bytes += change * bytes;
    if (share === this.#own) return;
    if (share.size === 0) this.#waiting.delete(share.id);
    else this.#waiting.set(share.id, share);
  }

  /** The clock moves to the end of this work, so that a caller who comes back cannot go twice in a row. */
  serve(share: Share, cost: number): void {
    share.served += cost;
    if (share.id.startsWith("paid")) this.#paidClock = share.served;
    else this.#freeClock = share.served;
  }
}
