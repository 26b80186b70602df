import { checkLimit } from "@pollen-ml/core";
import type { Fields } from "../../config/fields.js";
import { MAX_MERGES } from "../../limits.js";
import { hashPair, tableBits } from "../../text/arrays.js";
import type { StringList } from "../../text/string-list.js";
import { fromBytes } from "../../text/utf8.js";
import { NO_TOKEN, type Vocabulary } from "../vocabulary.js";

/** The rank of a pair that does not merge. It is higher than every real one. */
export const NO_RANK = MAX_MERGES.max;

// A slot holds a rank plus one, and above it some bits of the pair's hash. Most pairs do not merge, and those
// bits turn them away without a look at anything but this small table.
const RANK_BITS = 23;
const RANK_MASK = (1 << RANK_BITS) - 1;
const RECENT_BITS = 12;

/** The merges of a BPE model, by the ids of their halves. */
export class MergeTable {
  readonly count: number;
  /** By rank, three ids: the two halves, and the token that they make. */
  readonly #merges: Int32Array;
  readonly #slots: Int32Array;
  /** In fours: two halves, and their rank. */
  readonly #recent = new Int32Array(4 << RECENT_BITS).fill(NO_TOKEN);
  readonly #shift: number;
  readonly #mask: number;

  /** The right half of a merge loses its first `prefixSize` bytes in the result. */
  constructor(fields: Fields, vocabulary: Vocabulary, halves: StringList, prefixSize: number) {
    this.count = halves.count / 2;
    checkLimit(fields.path, this.count, MAX_MERGES);
    const bits = tableBits(2 * this.count);
    this.#merges = new Int32Array(3 * this.count);
    this.#slots = new Int32Array(1 << bits);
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
      if (prefixSize === 0) this.#merges[3 * rank + 2] = idOf(rank, bytes, start, end);
      else {
        const joined = bytes.slice(start, end).copyWithin(middle - start, middle - start + prefixSize);
        this.#merges[3 * rank + 2] = idOf(rank, joined, 0, Math.max(middle, end - prefixSize) - start);
      }
    }
  }

  rankOf(left: number, right: number): number {
    const held = this.#slots[this.#slotOf(left, right)];
    return held === 0 ? NO_RANK : (held & RANK_MASK) - 1;
  }

  /** The same for pairs that recur, as those of single characters do. It answers with a branch that is predicted. */
  rankOfCommon(left: number, right: number): number {
    const recent = this.#recent;
    const at = (hashPair(left, right) >>> (32 - RECENT_BITS)) << 2;
    if (((recent[at] ^ left) | (recent[at | 1] ^ right)) !== 0) {
      recent[at] = left;
      recent[at | 1] = right;
      recent[at | 2] = this.rankOf(left, right);
    }
    return recent[at | 2];
  }

  resultOf(rank: number): number {
    return this.#merges[3 * rank + 2];
  }

  /** Whether any of these tokens is half of a merge. */
  mergesAnyOf(ids: ReadonlySet<number>): boolean {
    return this.#merges.some((id, index) => index % 3 !== 2 && ids.has(id));
  }

  /** A repeated merge keeps its last rank. */
  #add(rank: number, left: number, right: number): void {
    this.#slots[this.#slotOf(left, right)] = (hashPair(left, right) << RANK_BITS) | (rank + 1);
    this.#merges[3 * rank] = left;
    this.#merges[3 * rank + 1] = right;
  }

  /** The pair's slot, or else a free one. */
  #slotOf(left: number, right: number): number {
    const slots = this.#slots;
    const merges = this.#merges;
    const hash = hashPair(left, right);
    for (let slot = hash >>> this.#shift; ; slot = (slot + 1) & this.#mask) {
      const held = slots[slot];
      if (held === 0) return slot;
      if ((held ^ (hash << RANK_BITS)) >>> RANK_BITS !== 0) continue;
      const merge = 3 * ((held & RANK_MASK) - 1);
      if (merges[merge] === left && merges[merge + 1] === right) return slot;
    }
  }
}
