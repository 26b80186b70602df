import { hashPair, tableBits } from "./arrays.js";
import { charAt, charSize } from "./utf8.js";

export const ROOT = 1;
/** The child of an edge that no longer string continues. */
export const LEAF = 0;

// The fields of an edge.
const PARENT = 0;
const CHAR = 1;
const CHILD = 2;
const VALUE = 3;

/**
 * A trie over code points whose edges lie in one hash table. It builds in a single pass, so a quarter of a
 * million tokens load quickly, and a step touches one cache line.
 */
export class Trie {
  #edges: Int32Array;
  #shift: number;
  #edgeCount = 0;
  #nodeCount = ROOT;

  constructor(expectedEdges = 0) {
    const bits = tableBits(expectedEdges);
    this.#edges = new Int32Array(4 << bits);
    this.#shift = 32 - bits;
  }

  /** Stores a value of zero or more for a string, unless that is empty. */
  set(bytes: Uint8Array, start: number, end: number, value: number): void {
    while (6 * (this.#edgeCount + end - start) > this.#edges.length) this.#grow();
    const edges = this.#edges;
    for (let at = start, node = ROOT; at < end; ) {
      const char = charAt(bytes, at);
      const edge = this.#slot(node, char);
      if (edges[edge + PARENT] === 0) {
        edges[edge + PARENT] = node;
        edges[edge + CHAR] = char;
        this.#edgeCount++;
      }
      at += charSize(bytes[at]);
      if (at >= end) edges[edge + VALUE] = value + 1;
      else if (edges[edge + CHILD] === LEAF) edges[edge + CHILD] = ++this.#nodeCount;
      node = edges[edge + CHILD];
    }
  }

  /** The edge from a node by a character. A missing edge has no value and leads to `LEAF`. */
  step(node: number, char: number): number {
    return this.#slot(node, char);
  }

  child(edge: number): number {
    return this.#edges[edge + CHILD];
  }

  /** The value of the string that ends with this edge, or -1. */
  value(edge: number): number {
    return this.#edges[edge + VALUE] - 1;
  }

  /** The value of exactly this string, or -1. */
  get(bytes: Uint8Array, start: number, end: number): number {
    const value = this.longest(ROOT, bytes, start, end);
    return this.matchEnd === end ? value : -1;
  }

  /** Where the string that `longest` last found ends. */
  matchEnd = 0;

  /** The value of the longest string that begins at `start`, read on from `root`, or -1. */
  longest(root: number, bytes: Uint8Array, start: number, end: number): number {
    let found = -1;
    for (let at = start, node = root; node !== LEAF && at < end; ) {
      const edge = this.#slot(node, charAt(bytes, at));
      at += charSize(bytes[at]);
      node = this.child(edge);
      if (this.value(edge) < 0) continue;
      found = this.value(edge);
      this.matchEnd = at;
    }
    return found;
  }

  #slot(node: number, char: number): number {
    const edges = this.#edges;
    let edge = (hashPair(node, char) >>> this.#shift) << 2;
    while (edges[edge + PARENT] !== 0 && (edges[edge + PARENT] !== node || edges[edge + CHAR] !== char)) {
      edge = (edge + 4) & (edges.length - 1);
    }
    return edge;
  }

  #grow(): void {
    const old = this.#edges;
    this.#edges = new Int32Array(2 * old.length);
    this.#shift--;
    for (let edge = 0; edge < old.length; edge += 4) {
      if (old[edge + PARENT] === 0) continue;
      const slot = this.#slot(old[edge + PARENT], old[edge + CHAR]);
      for (let field = 0; field < 4; field++) this.#edges[slot + field] = old[edge + field];
    }
  }
}
