import { NO_NODE, ROOT } from "../../text/trie.js";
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
    const { starts, ids } = this;
    const length = end - start;
    const best = this.#best;
    for (let to = 1; to <= length; to++) best[to] = -Infinity;
    for (let from = 0; from < length; ) {
      const before = best[from];
      const next = from + charSize(bytes[start + from]);
      let node = trie.step(ROOT, charAt(bytes, start + from));
      for (let to = next; ; to += charSize(bytes[start + to])) {
        // A node without a value reads as `UNKNOWN`, which a single character can always be.
        const id = trie.value(node);
        if (id !== UNKNOWN || to === next) {
          const score = (id === UNKNOWN ? unknownScore : scores[id]) + before;
          if (score > best[to] || best[to] === -Infinity) {
            best[to] = score;
            starts[to] = from;
            ids[to] = id;
          }
        }
        if (to === length) break;
        node = trie.step(node, charAt(bytes, start + to));
        if (node === NO_NODE) break;
      }
      from = next;
    }
    return this;
  }
}
