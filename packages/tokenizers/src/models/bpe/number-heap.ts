import { withRoom } from "../../text/arrays.js";

/** A binary heap of doubles that yields the lowest first. */
export class NumberHeap {
  size = 0;
  #keys: Float64Array;

  constructor(capacity: number) {
    this.#keys = new Float64Array(capacity);
  }

  push(key: number): void {
    if (this.size === this.#keys.length) this.#keys = withRoom(this.#keys, this.size + 1);
    const keys = this.#keys;
    let at = this.size++;
    for (; at > 0 && keys[(at - 1) >> 1] > key; at = (at - 1) >> 1) keys[at] = keys[(at - 1) >> 1];
    keys[at] = key;
  }

  pop(): number {
    const keys = this.#keys;
    const lowest = keys[0];
    const size = --this.size;
    const key = keys[size];
    let at = 0;
    for (let child = 1; child < size; child = 2 * at + 1) {
      if (child + 1 < size && keys[child + 1] < keys[child]) child++;
      if (keys[child] >= key) break;
      keys[at] = keys[child];
      at = child;
    }
    keys[at] = key;
    return lowest;
  }
}
