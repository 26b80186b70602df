import { countUpTo } from "../text/arrays.js";

export const CHAR_COUNT = 0x110000;

/** A set of code points. */
export class CharSet {
  /** The code points at which membership flips, in order, beginning outside the set. */
  readonly edges: readonly number[];

  constructor(edges: readonly number[]) {
    this.edges = edges;
  }

  /** From code points and inclusive ranges. */
  static of(...members: (number | readonly [first: number, last: number])[]): CharSet {
    return CharSet.union(
      members.map((member) => {
        const [first, last] = typeof member === "number" ? [member, member] : member;
        return new CharSet([first, last + 1]);
      }),
    );
  }

  static union(sets: readonly CharSet[]): CharSet {
    if (sets.length < 2) return sets[0] ?? new CharSet([]);
    const half = sets.length >> 1;
    return CharSet.union(sets.slice(0, half)).or(CharSet.union(sets.slice(half)));
  }

  has(char: number): boolean {
    return (countUpTo(this.edges, char) & 1) === 1;
  }

  or(other: CharSet): CharSet {
    return this.#combine(other, 1);
  }

  and(other: CharSet): CharSet {
    return this.#combine(other, 2);
  }

  not(): CharSet {
    const edges = this.edges[0] === 0 ? this.edges.slice(1) : [0, ...this.edges];
    return new CharSet(edges.at(-1) === CHAR_COUNT ? edges.slice(0, -1) : [...edges, CHAR_COUNT]);
  }

  *[Symbol.iterator](): Generator<number> {
    for (let index = 0; index < this.edges.length; index += 2) {
      for (let char = this.edges[index]; char < this.edges[index + 1]; char++) yield char;
    }
  }

  /** The characters that are in at least `needed` of the two sets. */
  #combine(other: CharSet, needed: number): CharSet {
    const [left, right] = [this.edges, other.edges];
    const edges: number[] = [];
    for (let i = 0, j = 0; i < left.length || j < right.length; ) {
      const edge = Math.min(i < left.length ? left[i] : CHAR_COUNT, j < right.length ? right[j] : CHAR_COUNT);
      if (i < left.length && left[i] === edge) i++;
      if (j < right.length && right[j] === edge) j++;
      if ((i & 1) + (j & 1) >= needed !== (edges.length % 2 === 1)) edges.push(edge);
    }
    return new CharSet(edges);
  }
}
