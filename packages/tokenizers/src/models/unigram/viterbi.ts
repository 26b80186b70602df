import { LEAF, ROOT } from "../../text/trie.js";
import { charAt, charSize } from "../../text/utf8.js";
import { type Path, type Scored, UNKNOWN } from "./lattice.js";

/** Finds the path of highest score. Of equal ones it keeps that whose last token starts first. */
export class Viterbi implements Path {
  readonly starts: Int32Array;
  readonly ids: Int32Array;
  readonly #best: Float64Array;

  constructor(maxBytes: number) {
    this.starts = new Int32Array(maxBytes + 1);
    this.ids = new Int32Array(maxBytes + 1);
    this.#best = new Float64Array(maxBytes + 1);
  }

  run({ trie, scores, unknownScore }: Scored, bytes: Uint8Array, start: number, end: number): this {
    const length = end - start;
    const best = this.#best;
    for (let to = 1; to <= length; to++) best[to] = -Infinity;
    for (let from = 0; from < length; ) {
      const before = best[from];
      const next = from + charSize(bytes[start + from]);
      let edge = trie.step(ROOT, charAt(bytes, start + from));
      if (trie.value(edge) < 0) this.#offer(from, next, UNKNOWN, unknownScore + before);
      for (let to = next; ; to += charSize(bytes[start + to])) {
        const id = trie.value(edge);
        if (id >= 0) this.#offer(from, to, id, scores[id] + before);
        if (to === length || trie.child(edge) === LEAF) break;
        edge = trie.step(trie.child(edge), charAt(bytes, start + to));
      }
      from = next;
    }
    return this;
  }

  #offer(from: number, to: number, id: number, score: number): void {
    if (score <= this.#best[to] && this.#best[to] !== -Infinity) return;
    this.#best[to] = score;
    this.starts[to] = from;
    this.ids[to] = id;
  }
}
