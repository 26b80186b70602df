export interface Queued {
  /** Only items with equal keys share a batch. */
  readonly key: string;
  readonly cost: number;
  /** A lower level always goes first; within a level, the lower rank does. */
  level: number;
  readonly rank: number;
}

function precedes(a: Queued, b: Queued): boolean {
  return a.level === b.level ? a.rank < b.rank : a.level < b.level;
}

/** A priority queue with a lane per batch key, so that unlike requests do not end each other's batches. */
export class BatchQueue<T extends Queued> {
  readonly #lanes = new Map<string, T[]>();
  size = 0;
  cost = 0;

  add(item: T): void {
    const lane = this.#lanes.get(item.key) ?? [];
    let position = lane.length;
    while (position > 0 && precedes(item, lane[position - 1])) position--;
    if (position === lane.length) lane.push(item);
    else lane.splice(position, 0, item);
    if (lane.length === 1) this.#lanes.set(item.key, lane);
    this.size++;
    this.cost += item.cost;
  }

  remove(item: T): void {
    const lane = this.#lanes.get(item.key) ?? [];
    const position = lane.indexOf(item);
    if (position >= 0) this.#cut(lane, position, 1);
  }

  /** Of the lanes that `isReady` accepts, the one whose first item goes first. */
  nextLane(isReady: (lane: readonly T[]) => boolean): readonly T[] | undefined {
    let best: T[] | undefined;
    for (const lane of this.#lanes.values()) {
      if ((!best || precedes(lane[0], best[0])) && isReady(lane)) best = lane;
    }
    return best;
  }

  /** Removes the first item of a lane, and those after it that fit in `maxCost` with it. */
  take(lane: readonly T[], maxCost: number): T[] {
    let count = 1;
    let cost = lane[0].cost;
    while (count < lane.length && cost + lane[count].cost <= maxCost) cost += lane[count++].cost;
    return this.#cut(lane as T[], 0, count);
  }

  #cut(lane: T[], start: number, count: number): T[] {
    const items = lane.splice(start, count);
    if (lane.length === 0) this.#lanes.delete(items[0].key);
    this.size -= count;
    for (const item of items) this.cost -= item.cost;
    return items;
  }
}
