import { CHAR_COUNT, type CharSet } from "../unicode/char-set.js";

/** Groups the characters that no set of a pattern tells apart, so that matching deals in a few classes. */
export class Alphabet {
  readonly classOf = new Uint16Array(CHAR_COUNT);
  readonly size: number;
  /** For each set, a flag for each class. */
  readonly members: Uint8Array[];

  constructor(sets: readonly CharSet[]) {
    const edges = Int32Array.from(new Set([0, ...sets.flatMap((set) => set.edges)])).sort();
    // Each set in turn divides the classes so far into the ranges inside it and those outside.
    const classes = new Int32Array(edges.length);
    let size = 1;
    for (const set of sets) {
      const renamed = new Int32Array(2 * size).fill(-1);
      size = 0;
      for (let range = 0, passed = 0; range < edges.length && edges[range] < CHAR_COUNT; range++) {
        if (set.edges[passed] === edges[range]) passed++;
        const key = 2 * classes[range] + (passed & 1);
        if (renamed[key] < 0) renamed[key] = size++;
        classes[range] = renamed[key];
      }
    }
    // The unassigned planes keep class zero, so that most of the table is never touched.
    const vast = classes[edges.findLastIndex((edge) => edge <= 0x50000)];
    const examples: number[] = [];
    for (let range = 0; range < edges.length && edges[range] < CHAR_COUNT; range++) {
      const index = (classes[range] - vast + size) % size;
      examples[index] = edges[range];
      if (index !== 0) this.classOf.fill(index, edges[range], edges[range + 1]);
    }
    this.size = size;
    this.members = sets.map((set) => Uint8Array.from(examples, (char) => Number(set.has(char))));
  }
}
