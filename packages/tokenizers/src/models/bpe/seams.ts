import { hashPair } from "../../text/arrays.js";
import type { Pieces } from "../../text/pieces.js";
import { scratch } from "../../text/scratch.js";
import type { StringList } from "../../text/string-list.js";
import { charAt, charBefore, charSize } from "../../text/utf8.js";

const FILTER_BITS = 20;
/** Words up to this many bytes are cached whole. */
const SHORT_WORD = 32;

/**
 * Knows between which characters no merge ever joins. A model without a pre-tokenizer, such as Llama 2's, is
 * given a whole text as one word, and these seams divide it into parts that recur.
 */
export class Seams {
  /** A bit for each pair of characters that some merge joins. Other pairs may share it, which only costs a seam. */
  readonly #joined = new Int32Array(1 << (FILTER_BITS - 5));

  constructor({ bytes, starts, count }: StringList) {
    for (let right = 1; right < count; right += 2) {
      const middle = starts[right];
      if (middle === starts[right - 1] || middle === starts[right + 1]) continue;
      const bit = bitOf(charAt(bytes, charBefore(bytes, middle)), charAt(bytes, middle));
      this.#joined[bit >> 5] |= 1 << bit;
    }
  }

  subdivide({ text, bounds, count }: Pieces): Pieces {
    const output = scratch.pieces(text);
    for (let word = 0; word < count; word++) {
      const start = bounds[2 * word];
      const end = bounds[2 * word + 1];
      if (end - start <= SHORT_WORD) output.add(start, end);
      else this.#cut(text.bytes, start, end, output);
    }
    return output;
  }

  #cut(bytes: Uint8Array, start: number, end: number, output: Pieces): void {
    output.reserve(end - start);
    const { bounds } = output;
    const joined = this.#joined;
    let open = 2 * output.count;
    let previous = charAt(bytes, start);
    bounds[open] = start;
    for (let at = start + charSize(bytes[start]); at < end; at += charSize(bytes[at])) {
      const char = charAt(bytes, at);
      const bit = bitOf(previous, char);
      // Always write the cut, and keep it by moving on: there is no branch to mispredict.
      bounds[open + 1] = bounds[open + 2] = at;
      open += ((~joined[bit >> 5] >>> bit) & 1) << 1;
      previous = char;
    }
    bounds[open + 1] = end;
    output.count = open / 2 + 1;
  }
}

function bitOf(left: number, right: number): number {
  return hashPair(left, right) >>> (32 - FILTER_BITS);
}
