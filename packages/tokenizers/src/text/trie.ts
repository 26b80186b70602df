import { hashPair, tableBits } from "./arrays.js";
import type { StringList } from "./string-list.js";
import { charAt, charSize } from "./utf8.js";

// A node is the offset of its slot. The first two slots are taken.
/** Has no value and no children. */
export const NO_NODE = 0;
export const ROOT = 4;

// The fields of a slot.
const PARENT = 0;
const CHAR = 1;
/** A bit for the low five bits of each child's character, which ends most walks without a look-up. */
const CHILDREN = 2;
const VALUE = 3;

/**
 * A trie over code points whose nodes lie in one hash table. It builds in a single pass, so a quarter of a
 * million tokens load quickly, and a step touches one cache line.
 */
export class Trie {
  /** Where the string that `longest` last found ends. */
  matchEnd = 0;
  #slots = new Int32Array(0);
  #shift = 0;

  /** Values are zero or more. Of equal strings the last counts, and an empty one does not. */
  constructor(strings: StringList, values: ArrayLike<number>) {
    let bits = tableBits(Math.ceil(2.5 * strings.count));
    while (!this.#build(strings, values, bits)) bits++;
  }

  step(node: number, char: number): number {
    const slots = this.#slots;
    if (((slots[node | CHILDREN] >>> char) & 1) === 0) return NO_NODE;
    for (let slot = (hashPair(node, char) >>> this.#shift) << 2; ; slot = (slot + 4) & (slots.length - 1)) {
      const parent = slots[slot | PARENT];
      if (parent === node && slots[slot | CHAR] === char) return slot;
      if (parent === 0) return NO_NODE;
    }
  }

  /** The value of the string that ends at this node, or -1. */
  value(node: number): number {
    return this.#slots[node | VALUE] - 1;
  }

  /** The value of exactly this string, or -1. */
  get(bytes: Uint8Array, start: number, end: number): number {
    const value = this.longest(ROOT, bytes, start, end);
    return this.matchEnd === end ? value : -1;
  }

  /** The value of the longest string that begins at `start`, read on from `root`, or -1. */
  longest(root: number, bytes: Uint8Array, start: number, end: number): number {
    let found = -1;
    for (let at = start, node = root; node !== NO_NODE && at < end; ) {
      node = this.step(node, charAt(bytes, at));
      at += charSize(bytes[at]);
      if (this.value(node) < 0) continue;
      found = this.value(node);
      this.matchEnd = at;
    }
    return found;
  }

  /** Gives up if the table would be too full. */
  #build({ bytes, starts, count }: StringList, values: ArrayLike<number>, bits: number): boolean {
    const slots = new Int32Array(4 << bits);
    this.#slots = slots;
    this.#shift = 32 - bits;
    slots[NO_NODE | PARENT] = slots[ROOT | PARENT] = -1;
    let room = Math.floor(0.6 * (1 << bits)) - 2;
    for (let index = 0; index < count; index++) {
      let node = ROOT;
      for (let at = starts[index]; at < starts[index + 1]; at += charSize(bytes[at])) {
        const char = charAt(bytes, at);
        const child = this.step(node, char);
        if (child === NO_NODE && --room < 0) return false;
        node = child === NO_NODE ? this.#add(node, char) : child;
      }
      if (node !== ROOT) slots[node | VALUE] = values[index] + 1;
    }
    return true;
  }

  #add(parent: number, char: number): number {
    const slots = this.#slots;
    let slot = (hashPair(parent, char) >>> this.#shift) << 2;
    while (slots[slot | PARENT] !== 0) slot = (slot + 4) & (slots.length - 1);
    slots[slot | PARENT] = parent;
    slots[slot | CHAR] = char;
    slots[parent | CHILDREN] |= 1 << char;
    return slot;
  }
}
