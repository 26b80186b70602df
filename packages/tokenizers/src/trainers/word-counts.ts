import type { WordSink } from "../pipeline/text-to-words.js";
import { hashPair, withRoom } from "../text/arrays.js";
import type { Pieces } from "../text/pieces.js";
import { StringIndex } from "../text/string-index.js";
import { StringList } from "../text/string-list.js";
import type { Text } from "../text/text.js";
import { charAt, charSize } from "../text/utf8.js";
import { CHAR_COUNT } from "../unicode/char-set.js";

/** The distinct words of a corpus as code points. Word `i` is `chars[starts[i]..starts[i + 1]]`. */
export interface Words {
  readonly chars: Int32Array;
  readonly starts: Int32Array;
  readonly counts: Float64Array;
}

const SHORT_BYTES = 7;
const RECENT_BITS = 14;
/** By a short word's size, what to keep of the eight bytes from its start. */
const LOW_MASKS = Int32Array.of(0, 0xff, 0xffff, 0xffffff, -1, -1, -1, -1);
const HIGH_MASKS = Int32Array.of(0, 0, 0, 0, 0, 0xff, 0xffff, 0xffffff);

/** All that training keeps of a corpus: each distinct word, in order of first appearance, and its count. */
export class WordCounts implements WordSink {
  readonly list = new StringList();
  counts = new Float64Array(1024);
  readonly #index = new StringIndex(this.list);
  /** In threes: a short word's bytes and size in two integers, and its index. It spares most words the hashing. */
  readonly #recent = new Int32Array(3 << RECENT_BITS);

  addedToken(_id: number, text: Text, start: number, end: number): void {
    this.#count(text.bytes, start, end);
  }

  words({ text, bounds, count }: Pieces): void {
    const { bytes, view } = text;
    const recent = this.#recent;
    for (let word = 0; word < count; word++) {
      const start = bounds[2 * word];
      const size = bounds[2 * word + 1] - start;
      if (size > SHORT_BYTES) {
        this.#count(bytes, start, start + size);
        continue;
      }
      const low = view.getInt32(start, true) & LOW_MASKS[size];
      const high = (view.getInt32(start + 4, true) & HIGH_MASKS[size]) | (size << 24);
      const at = 3 * (hashPair(low, high) >>> (32 - RECENT_BITS));
      if (recent[at] === low && recent[at + 1] === high) this.counts[recent[at + 2]]++;
      else {
        recent[at] = low;
        recent[at + 1] = high;
        recent[at + 2] = this.#count(bytes, start, start + size);
      }
    }
  }

  toWords(): Words {
    const { bytes, count, byteLength } = this.list;
    const chars = new Int32Array(byteLength);
    const starts = new Int32Array(count + 1);
    for (let word = 0, at = 0, length = 0; word < count; word++) {
      for (; at < this.list.starts[word + 1]; at += charSize(bytes[at])) chars[length++] = charAt(bytes, at);
      starts[word + 1] = length;
    }
    return { chars: chars.subarray(0, starts[count]), starts, counts: this.counts.subarray(0, count) };
  }

  #count(bytes: Uint8Array, start: number, end: number): number {
    const word = this.#index.intern(bytes, start, end);
    if (word === this.counts.length) this.counts = withRoom(this.counts, word + 1);
    this.counts[word]++;
    return word;
  }
}

/** How often each character occurs in the corpus. */
export function countAlphabet({ chars, starts, counts }: Words): Map<number, number> {
  const totals = new Float64Array(CHAR_COUNT);
  const seen: number[] = [];
  for (let word = 0, at = 0; word < counts.length; word++) {
    for (; at < starts[word + 1]; at++) {
      if (totals[chars[at]] === 0) seen.push(chars[at]);
      totals[chars[at]] += counts[word];
    }
  }
  return new Map(seen.map((char) => [char, totals[char]]));
}
