import { fromBase64 } from "../text/base64.js";
import { codePoints, fromBytes } from "../text/utf8.js";

const HAS_LEAF = 1 << 8;
const VALUE = 0x7fffffff;
const LABEL = 0x800000ff | 0;

const offsetOf = (unit: number) => (unit >>> 10) << ((unit & (1 << 9)) >> 6);

/** SentencePiece's normalization rules: a size, a Darts double array of that size, and the replacements. */
export class Charsmap {
  readonly #units: Int32Array;
  readonly #replacements: Uint8Array;
  readonly #decoded = new Map<number, number[]>();

  constructor(base64: string) {
    const bytes = fromBase64(base64);
    const size = bytes.length < 8 ? Infinity : new DataView(bytes.buffer).getUint32(0, true);
    if (4 + size > bytes.length) throw new Error("it is shorter than its header says");
    this.#units = new Int32Array(bytes.buffer, 4, size >> 2);
    this.#replacements = bytes.subarray(4 + size);
  }

  /** The replacement for the shortest prefix that has one. */
  find(bytes: Uint8Array, start: number, end: number): number[] | undefined {
    const units = this.#units;
    let node = offsetOf(units[0]);
    for (let at = start; at < end && bytes[at] !== 0; at++) {
      node ^= bytes[at];
      const unit = units[node];
      if ((unit & LABEL) !== bytes[at]) break;
      node ^= offsetOf(unit);
      if (unit & HAS_LEAF) return this.#replacementAt(units[node] & VALUE);
    }
    return undefined;
  }

  #replacementAt(start: number): number[] {
    let chars = this.#decoded.get(start);
    if (!chars) {
      const end = this.#replacements.indexOf(0, start);
      chars = codePoints(fromBytes(this.#replacements, start, end < 0 ? undefined : end));
      this.#decoded.set(start, chars);
    }
    return chars;
  }
}
