import { hashPair } from "../../text/arrays.js";
import { byteOfChar } from "../../text/byte-alphabet.js";
import type { Pieces } from "../../text/pieces.js";
import { scratch } from "../../text/scratch.js";
import type { StringList } from "../../text/string-list.js";
import type { Text } from "../../text/text.js";
import { charAt, charBefore, charSize } from "../../text/utf8.js";

const FILTER_BITS = 20;
const MAX_CHAR_SIZE = 4;
/** Nothing joins there, whatever the characters are. */
const SEAM = 1;
/** A merge joins a part of a character there. */
const JOINS_PARTS = 2;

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
  /** What the two bytes around a position say of it. */
  readonly #byBytes = new Uint8Array(1 << 16).fill(SEAM);

  /** `isSpelled` says that the merges are in GPT-2's alphabet, while the text is not. */
  constructor({ bytes, starts, count }: StringList, isSpelled: boolean) {
    for (let row = 0; row < 1 << 16; row += 256) this.#byBytes.fill(0, row + 0x80, row + 0xc0);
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

  /** Cuts one word at all its seams. */
  divide(text: Text, start: number, end: number): Pieces {
    const parts = scratch.pieces(text);
    parts.reserve(end - start);
    const { bytes } = text;
    const { bounds } = parts;
    let close = 1;
    let left = charAt(bytes, start);
    bounds[0] = start;
    for (let at = start + charSize(bytes[start]); at < end; at += charSize(bytes[at])) {
      const right = charAt(bytes, at);
      const kind = this.#byBytes[(bytes[at - 1] << 8) | bytes[at]];
      let joins = this.#joins(left, right) & ~kind;
      if (kind === JOINS_PARTS) {
        const tail = partial(bytes[at - 1]);
        const head = partial(bytes[at]);
        joins |= this.#joins(left, head) | this.#joins(tail, right) | this.#joins(tail, head);
      }
      bounds[close] = bounds[close + 1] = at;
      close += 2 - 2 * joins;
      left = right;
    }
    bounds[close] = end;
    parts.count = (close + 1) >> 1;
    return parts;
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
    const kinds = this.#byBytes;
    let close = 2 * output.count + 1;
    bounds[close - 1] = start;
    for (let at = start + 1, around = bytes[start]; at < end; at++) {
      around = ((around << 8) | bytes[at]) & 0xffff;
      // Always write the cut, and keep it by moving on: there is no branch to mispredict.
      bounds[close] = bounds[(close + 1) | 0] = at;
      close = (close + ((kinds[around] & SEAM) << 1)) | 0;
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
    const around = (tail << 8) | head;
    this.#byBytes[around] = left < 0 || right < 0 ? JOINS_PARTS : this.#byBytes[around] & ~SEAM;
  }

  /** One or zero. */
  #joins(left: number, right: number): number {
    const bit = bitOf(left, right);
    return (this.#joined[bit >> 5] >>> bit) & 1;
  }
}

function bitOf(left: number, right: number): number {
  return hashPair(left, right) >>> (32 - FILTER_BITS);
}
