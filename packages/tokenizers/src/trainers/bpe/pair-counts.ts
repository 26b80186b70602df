import { hashPair, withRoom } from "../../text/arrays.js";

export const NONE = 0;

/** How often each pair of adjacent symbols occurs, and at which places it has newly appeared. Pairs count from 1. */
export class PairCounts {
  lefts = new Int32Array(1024);
  rights = new Int32Array(1024);
  counts = new Float64Array(1024);
  /** Linked lists of places, in order: a place, and then the position of the next link. */
  links = new Int32Array(1024);
  #linksEnd = 2;
  #heads = new Int32Array(1024);
  #tails = new Int32Array(1024);
  #appeared: number[] = [];
  #size = 1;
  #slots = new Int32Array(2048);

  add(left: number, right: number, count: number, place: number): void {
    const pair = this.#find(left, right);
    this.counts[pair] += count;
    const link = this.#linksEnd;
    this.#linksEnd += 2;
    if (link === this.links.length) this.links = withRoom(this.links, this.#linksEnd);
    this.links[link] = place;
    if (this.#heads[pair] === NONE) {
      this.#appeared.push(pair);
      this.#heads[pair] = link;
    } else this.links[this.#tails[pair] + 1] = link;
    this.#tails[pair] = link;
  }

  subtract(left: number, right: number, count: number): void {
    const pair = this.#find(left, right);
    this.counts[pair] -= count;
  }

  /** Hands over each pair that has appeared since the last call, with the first link of its list of places. */
  drain(take: (pair: number, link: number) => void): void {
    for (const pair of this.#appeared) {
      take(pair, this.#heads[pair]);
      this.#heads[pair] = NONE;
    }
    this.#appeared = [];
  }

  #find(left: number, right: number): number {
    const slot = this.#slotOf(left, right);
    if (this.#slots[slot] !== NONE) return this.#slots[slot];
    const pair = this.#size++;
    this.#slots[slot] = pair;
    this.lefts[pair] = left;
    this.rights[pair] = right;
    if (this.#size === this.lefts.length) this.#grow();
    return pair;
  }

  #slotOf(left: number, right: number): number {
    const slots = this.#slots;
    let slot = hashPair(left, right) >>> (Math.clz32(slots.length) + 1);
    while (slots[slot] !== NONE && (this.lefts[slots[slot]] !== left || this.rights[slots[slot]] !== right)) {
      slot = (slot + 1) & (slots.length - 1);
    }
    return slot;
  }

  #grow(): void {
    const capacity = 2 * this.#size;
    this.lefts = withRoom(this.lefts, capacity);
    this.rights = withRoom(this.rights, capacity);
    this.counts = withRoom(this.counts, capacity);
    this.#heads = withRoom(this.#heads, capacity);
    this.#tails = withRoom(this.#tails, capacity);
    this.#slots = new Int32Array(2 * capacity);
    for (let pair = 1; pair < this.#size; pair++)
      this.#slots[this.#slotOf(this.lefts[pair], this.rights[pair])] = pair;
  }
}
