import { checkLimit } from "@pollen-ml/core";
import type { Fields } from "../../config/fields.js";
import { MAX_MERGES } from "../../limits.js";
import { hashPair, tableBits } from "../../text/arrays.js";
import type { StringList } from "../../text/string-list.js";
import { fromBytes } from "../../text/utf8.js";
import { NO_TOKEN, type Vocabulary } from "../vocabulary.js";

/** The rank of a pair that does not merge. It is higher than every real one. */
export const NO_RANK = MAX_MERGES.max;

/** The merges of a BPE model, by the ids of their halves. */
export class MergeTable {
  readonly count: number;
  /** By rank, the ids of the two halves and of the token that they make. */
  readonly lefts: Int32Array;
  readonly rights: Int32Array;
  readonly results: Int32Array;
  /** Triples of a left id plus one, a right id and a rank. */
  readonly #slots: Int32Array;
  readonly #shift: number;
  readonly #mask: number;

  /** The right half of a merge loses its first `prefixSize` bytes in the result. */
  constructor(fields: Fields, vocabulary: Vocabulary, halves: StringList, prefixSize: number) {
    this.count = halves.count / 2;
    checkLimit(fields.path, this.count, MAX_MERGES);
    const bits = tableBits(this.count);
    this.lefts = new Int32Array(this.count);
    this.rights = new Int32Array(this.count);
    this.results = new Int32Array(this.count);
    this.#slots = new Int32Array(3 << bits);
    this.#shift = 32 - bits;
    this.#mask = (1 << bits) - 1;

    const { bytes, starts } = halves;
    const idOf = (rank: number, token: Uint8Array, start: number, end: number) => {
      const id = vocabulary.find(token, start, end);
      if (id !== NO_TOKEN) return id;
      throw fields.error(
        `merges[${rank}]`,
        `needs '${fromBytes(token, start, end)}', which is not in the vocabulary`,
      );
    };
    for (let rank = 0; rank < this.count; rank++) {
      const start = starts[2 * rank];
      const middle = starts[2 * rank + 1];
      const end = starts[2 * rank + 2];
      this.#add(rank, idOf(rank, bytes, start, middle), idOf(rank, bytes, middle, end));
      if (prefixSize === 0) this.results[rank] = idOf(rank, bytes, start, end);
      else {
        const joined = bytes.slice(start, end).copyWithin(middle - start, middle - start + prefixSize);
        this.results[rank] = idOf(rank, joined, 0, Math.max(middle, end - prefixSize) - start);
      }
    }
  }

  rankOf(left: number, right: number): number {
    const slots = this.#slots;
    for (let slot = hashPair(left, right) >>> this.#shift; ; slot = (slot + 1) & this.#mask) {
      const key = slots[3 * slot];
      if (key === 0) return NO_RANK;
      if (key === left + 1 && slots[3 * slot + 1] === right) return slots[3 * slot + 2];
    }
  }

  /** A repeated merge keeps its last rank. */
  #add(rank: number, left: number, right: number): void {
    const slots = this.#slots;
    let slot = hashPair(left, right) >>> this.#shift;
    while (slots[3 * slot] !== 0 && (slots[3 * slot] !== left + 1 || slots[3 * slot + 1] !== right)) {
      slot = (slot + 1) & this.#mask;
    }
    slots[3 * slot] = left + 1;
    slots[3 * slot + 1] = right;
    slots[3 * slot + 2] = rank;
    this.lefts[rank] = left;
    this.rights[rank] = right;
  }
}
