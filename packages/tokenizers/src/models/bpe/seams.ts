import { hashPair } from "../../text/arrays.js";
import { byteOfChar } from "../../text/byte-alphabet.js";
import type { Pieces } from "../../text/pieces.js";
import { scratch } from "../../text/scratch.js";
import type { StringList } from "../../text/string-list.js";
import { charAt, charBefore, charSize } from "../../text/utf8.js";

const FILTER_BITS = 20;
const MAX_CHAR_SIZE = 4;

const isContinuation = (byte: number) => (byte & 0xc0) === 0x80;
/** Stands for any character with this byte at its edge, where a byte-level token has only a part of it. */
const partial = (byte: number) => ~byte;

/**
 * Knows between which characters no merge ever joins. Text can be cut at such a seam, and the parts merged on
 * their own, which turns a sentence that never recurs into parts that do.
 */
export class Seams {
  /** A bit for each pair of characters that a merge joins. Other pairs may share it, which only costs a seam. */
  readonly #joined = new Int32Array(1 << (FILTER_BITS - 5));
  /** By the two bytes around a position, 1 if that is a seam whatever the characters are. */
  readonly #seamByBytes = new Uint8Array(1 << 16).fill(1);
  /** The same index, and 1 if a merge joins a part of a character there. */
  readonly #joinsParts = new Uint8Array(1 << 16);

  /** `isSpelled` says that the merges are in GPT-2's alphabet, while the text is not. */
  constructor({ bytes, starts, count }: StringList, isSpelled: boolean) {
    for (let row = 0; row < 1 << 16; row += 256) this.#seamByBytes.fill(0, row + 0x80, row + 0xc0);
    const edge = new Uint8Array(2 * MAX_CHAR_SIZE);
    const read = (at: number) => (isSpelled ? byteOfChar(charAt(bytes, at)) : bytes[at]);
    for (let right = 1; right < count; right += 2) {
      // Up to four bytes from each side, which meet in the middle of `edge`.
      let first = MAX_CHAR_SIZE;
      let last = MAX_CHAR_SIZE;
      for (
        let at = starts[right];
        at > starts[right - 1] && (first === MAX_CHAR_SIZE || (first > 0 && isContinuation(edge[first])));
      ) {
        at = isSpelled ? charBefore(bytes, at) : at - 1;
        edge[--first] = read(at);
      }
      for (
        let at = starts[right];
        at < starts[right + 1] && last < edge.length;
        at += isSpelled ? charSize(bytes[at]) : 1
      ) {
        edge[last++] = read(at);
      }
      if (first < MAX_CHAR_SIZE && last > MAX_CHAR_SIZE) this.#addJoint(edge, first, last);
    }
  }

  /** Whether the characters that begin at `previous` and at `at` are never joined. */
  isSeam(bytes: Uint8Array, previous: number, at: number): boolean {
    const around = (bytes[at - 1] << 8) | bytes[at];
    if (this.#seamByBytes[around] === 1) return true;
    const left = charAt(bytes, previous);
    const right = charAt(bytes, at);
    if (this.#joins(left, right)) return false;
    if (this.#joinsParts[around] === 0) return true;
    const tail = partial(bytes[at - 1]);
    const head = partial(bytes[at]);
    return !(this.#joins(left, head) || this.#joins(tail, right) || this.#joins(tail, head));
  }

  /** Cuts at the seams that two bytes show. Without a pre-tokenizer, as in Llama 2, this finds the words. */
  subdivide({ text, bounds, count }: Pieces): Pieces {
    const output = scratch.pieces(text);
    output.reserve(text.end - text.start);
    for (let word = 0; word < count; word++)
      this.#cut(text.bytes, bounds[2 * word], bounds[2 * word + 1], output);
    return output;
  }

  #cut(bytes: Uint8Array, start: number, end: number, output: Pieces): void {
    const { bounds } = output;
    const seams = this.#seamByBytes;
    let close = 2 * output.count + 1;
    bounds[close - 1] = start;
    for (let at = start + 1, around = bytes[start]; at < end; at++) {
      around = ((around << 8) | bytes[at]) & 0xffff;
      // Always write the cut, and keep it by moving on: there is no branch to mispredict.
      bounds[close] = bounds[(close + 1) | 0] = at;
      close = (close + (seams[around] << 1)) | 0;
    }
    bounds[close] = end;
    output.count = (close + 1) >> 1;
  }

  #addJoint(edge: Uint8Array, first: number, last: number): void {
    const tail = edge[MAX_CHAR_SIZE - 1];
    const head = edge[MAX_CHAR_SIZE];
    if (isContinuation(head)) return;
    const left = isContinuation(edge[first]) ? partial(tail) : charAt(edge, first);
    const right = MAX_CHAR_SIZE + charSize(head) > last ? partial(head) : charAt(edge, MAX_CHAR_SIZE);
    const bit = bitOf(left, right);
    this.#joined[bit >> 5] |= 1 << bit;
    this.#seamByBytes[(tail << 8) | head] = 0;
    if (left < 0 || right < 0) this.#joinsParts[(tail << 8) | head] = 1;
  }

  #joins(left: number, right: number): boolean {
    const bit = bitOf(left, right);
    return ((this.#joined[bit >> 5] >>> bit) & 1) === 1;
  }
}

function bitOf(left: number, right: number): number {
  return hashPair(left, right) >>> (32 - FILTER_BITS);
}
