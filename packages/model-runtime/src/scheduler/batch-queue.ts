import type { Share } from "./shares.js";

export interface Queued {
  /** Only items with equal keys share a batch. */
  readonly key: string;
  readonly cost: number;
  /** A lower level always goes first. Then a higher price, the share served least, and the lower rank. */
  level: number;
  /** Dust per unit of cost. */
  readonly price: number;
  readonly share: Share;
  readonly rank: number;
  readonly arrivedAt: number;
}

/**
 * After this many paid batches in a row, the item that has waited longest goes next. Ageing by turns holds
 * under any overload, where ageing by time would in the end put a whole backlog ahead of every bid.
 */
const MAX_PAID_TURNS = 24;

function precedes(a: Queued, b: Queued): boolean {
  if (a.level !== b.level) return a.level < b.level;
  if (a.price !== b.price) return a.price > b.price;
  return a.share.served === b.share.served ? a.rank < b.rank : a.share.served < b.share.served;
}

function laneOf({ key, share }: Queued): string {
  return share.id === "" ? key : `${share.id}\n${key}`;
}

/** A priority queue with a lane per batch key and share, so that unlike requests do not end each other's batches. */
export class BatchQueue<T extends Queued> {
  readonly #lanes = new Map<string, T[]>();
  #paidTurns = 0;
  size = 0;
  cost = 0;

  add(item: T): void {
    const name = laneOf(item);
    const lane = this.#lanes.get(name) ?? [];
    let position = lane.length;
    while (position > 0 && precedes(item, lane[position - 1])) position--;
    if (position === lane.length) lane.push(item);
    else lane.splice(position, 0, item);
    if (lane.length === 1) this.#lanes.set(name, lane);
    this.size++;
    this.cost += item.cost;
  }

  remove(item: T): void {
    const lane = this.#lanes.get(laneOf(item)) ?? [];
    const position = lane.indexOf(item);
    if (position >= 0) this.#cut(lane, position, 1);
  }

  /** Of the lanes that `isReady` accepts, the one whose first item goes first. Call `take` with it next. */
  nextLane(isReady: (lane: readonly T[]) => boolean): readonly T[] | undefined {
    const best = this.#bestLane(isReady);
    if (!best) return undefined;
    this.#paidTurns = best[0].price > 0 ? this.#paidTurns + 1 : 0;
    if (this.#paidTurns <= MAX_PAID_TURNS) return best;
    this.#paidTurns = 0;
    return this.#promoteOldest(best[0]);
  }

  /** Removes the first item of a lane, and what fits in `maxCost` with it: from its lane, then other callers'. */
  take(lane: readonly T[], maxCost: number): T[] {
    const [{ key, price }] = lane;
    const room = maxCost - this.cost;
    const batch = this.#cut(lane as T[], 0, Math.max(1, countFitting(lane, maxCost)));
    // Free work would only make a paid batch slower.
    const fits = ([first]: readonly T[]) =>
      first.key === key && first.price > 0 === price > 0 && first.cost <= room + this.cost;
    for (let other = this.#bestLane(fits); other; other = this.#bestLane(fits)) {
      for (const item of this.#cut(other, 0, countFitting(other, room + this.cost))) batch.push(item);
    }
    return batch;
  }

  #bestLane(accepts: (lane: readonly T[]) => boolean): T[] | undefined {
    let best: T[] | undefined;
    for (const lane of this.#lanes.values()) {
      if ((!best || precedes(lane[0], best[0])) && accepts(lane)) best = lane;
    }
    return best;
  }

  /** Moves the oldest item of the leader's level to the front of its lane. */
  #promoteOldest(leader: T): T[] {
    let oldest = leader;
    for (const lane of this.#lanes.values()) {
      for (const item of lane)
        if (item.level === leader.level && item.arrivedAt < oldest.arrivedAt) oldest = item;
    }
    const lane = this.#lanes.get(laneOf(oldest)) as T[];
    lane.unshift(...lane.splice(lane.indexOf(oldest), 1));
    return lane;
  }

  #cut(lane: T[], start: number, count: number): T[] {
    const items = lane.splice(start, count);
    if (lane.length === 0) this.#lanes.delete(laneOf(items[0]));
    this.size -= count;
    for (const item of items) this.cost -= item.cost;
    return items;
  }
}

function countFitting(lane: readonly Queued[], maxCost: number): number {
  let count = 0;
  for (let cost = 0; count < lane.length && cost + lane[count].cost <= maxCost; ) cost += lane[count++].cost;
  return count;
}
