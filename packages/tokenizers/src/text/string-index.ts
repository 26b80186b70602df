import { tableBits } from "./arrays.js";
import type { StringList } from "./string-list.js";

/** Differs by process, so that no file or corpus can be made of colliding strings. */
const SEED = (Math.random() * 2 ** 32) | 0;

/** Finds strings in a list by their bytes. Of equal strings it finds the last. */
export class StringIndex {
  readonly list: StringList;
  /** The index of a string plus one, or zero. */
  #slots = new Int32Array(0);
  #shift = 0;

  constructor(list: StringList) {
    this.list = list;
    this.#rebuild();
  }

  /** The string's index in the list, or -1. */
  find(bytes: Uint8Array, start: number, end: number): number {
    return this.#slots[this.#slotOf(bytes, start, end)] - 1;
  }

  /** The string's index, after adding it to the list if it is new. */
  intern(bytes: Uint8Array, start: number, end: number): number {
    const slot = this.#slotOf(bytes, start, end);
    if (this.#slots[slot] !== 0) return this.#slots[slot] - 1;
    this.list.add(bytes, start, end);
    this.#slots[slot] = this.list.count;
    if (2 * this.list.count > this.#slots.length) this.#rebuild();
    return this.list.count - 1;
  }

  #rebuild(): void {
    const { bytes, starts, count } = this.list;
    const bits = tableBits(count);
    this.#slots = new Int32Array(1 << bits);
    this.#shift = 32 - bits;
    for (let index = 0; index < count; index++) {
      this.#slots[this.#slotOf(bytes, starts[index], starts[index + 1])] = index + 1;
    }
  }

  #slotOf(key: Uint8Array, start: number, end: number): number {
    const { bytes, starts } = this.list;
    const slots = this.#slots;
    let hash = SEED;
    for (let at = start; at < end; at++) hash = Math.imul(hash ^ key[at], 0x9e3779b1);
    for (let slot = hash >>> this.#shift; ; slot = (slot + 1) & (slots.length - 1)) {
      const entry = slots[slot];
      if (entry === 0) return slot;
      const shift = starts[entry - 1] - start;
      if (starts[entry] - shift !== end) continue;
      let at = start;
      while (at < end && key[at] === bytes[at + shift]) at++;
      if (at === end) return slot;
    }
  }
}
