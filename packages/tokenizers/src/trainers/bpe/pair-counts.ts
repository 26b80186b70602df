import { hashPair, withRoom } from "../../text/arrays.js";

export const NONE = 0;

// The fields of a pair's record: its halves, and the first and last link of its list of places.
const LEFT = 0;
const RIGHT = 1;
const HEAD = 2;
const TAIL = 3;

/** How often each pair of adjacent symbols occurs, and at which places it has newly appeared. Pairs count from 1. */
export class PairCounts {
  counts = new Float64Array(1024);
  /** Linked lists of places, in order: a place, and then the position of the next link. */
  links = new Int32Array(1024);
  #linksEnd = 2;
  #records = new Int32Array(4 * 1024);
  #appeared: number[] = [];
  #size = 1;
  #slots = new Int32Array(2048);

  leftOf(pair: number): number {
    return this.#records[4 * pair + LEFT];
  }

  rightOf(pair: number): number {
    return this.#records[4 * pair + RIGHT];
  }

  add(left: number, right: number, count: number, place: number): void {
    const pair = this.#find(left, right);
    this.counts[pair] += count;
    const link = this.#linksEnd;
    this.#linksEnd += 2;
    if (link === this.links.length) this.links = withRoom(this.links, this.#linksEnd);
    this.links[link] = place;
    if (this.#records[4 * pair + HEAD] === NONE) {
      this.#appeared.push(pair);
      this.#records[4 * pair + HEAD] = link;
    } else this.links[this.#records[4 * pair + TAIL] + 1] = link;
    this.#records[4 * pair + TAIL] = link;
  }

  subtract(left: number, right: number, count: number): void {
    const pair = this.#find(left, right);
    this.counts[pair] -= count;
  }

  /** Hands over each pair that has appeared since the last call, with the first link of its list of places. */
  drain(take: (pair: number, link: number) => void): void {
    for (const pair of this.#appeared) {
      take(pair, this.#records[4 * pair + HEAD]);
      this.#records[4 * pair + HEAD] = NONE;
    }
    this.#appeared = [];
  }

  #find(left: number, right: number): number {
    const slot = this.#slotOf(left, right);
    if (this.#slots[slot] !== NONE) return this.#slots[slot];
    const pair = this.#size++;
    this.#slots[slot] = pair;
    this.#records[4 * pair + LEFT] = left;
    this.#records[4 * pair + RIGHT] = right;
    if (this.#size === this.counts.length) this.#grow();
    return pair;
  }

  #slotOf(left: number, right: number): number {
    const slots = this.#slots;
    let slot = hashPair(left, right) >>> (Math.clz32(slots.length) + 1);
    while (
      slots[slot] !== NONE &&
      (this.leftOf(slots[slot]) !== left || this.rightOf(slots[slot]) !== right)
    ) {
      slot = (slot + 1) & (slots.length - 1);
    }
    return slot;
  }

  #grow(): void {
    const capacity = 2 * this.#size;
    this.counts = withRoom(this.counts, capacity);
    this.#records = withRoom(this.#records, 4 * capacity);
    this.#slots = new Int32Array(2 * capacity);
    for (let pair = 1; pair < this.#size; pair++)
      this.#slots[this.#slotOf(this.leftOf(pair), this.rightOf(pair))] = pair;
  }
}
