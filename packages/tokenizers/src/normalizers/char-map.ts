import { withRoom } from "../text/arrays.js";
import { scratch } from "../text/scratch.js";
import type { Text } from "../text/text.js";
import { charAt, charSize, writeChar } from "../text/utf8.js";
import { CHAR_COUNT } from "../unicode/char-set.js";
import { type Normalizer, normalizeAll } from "./normalizer.js";

/** What a character becomes, or nothing if that depends on its neighbours. */
export type CharRule = (char: number) => readonly number[] | undefined;

// An entry with this bit holds up to three bytes, and their count above them.
const INLINE = 1 << 30;
const INLINE_SIZE = 3;
const UNSEEN = 0;
// Any other negative entry is minus a position in the pool.
const NEEDS_CONTEXT = -1;

/** Replaces each character on its own. The rule runs once per character, after which a table answers. */
export class CharMap implements Normalizer {
  readonly #rule: CharRule;
  readonly #inContext: readonly Normalizer[];
  readonly #table = new Int32Array(CHAR_COUNT);
  /** Longer replacements: a size, and then the bytes, four to an element. */
  #pool = new Int32Array(64);
  #poolEnd = 2;

  /** `inContext` handles any text with a character for which the rule has no answer. */
  constructor(rule: CharRule, inContext: readonly Normalizer[] = []) {
    this.#rule = rule;
    this.#inContext = inContext;
  }

  normalize(text: Text): Text {
    const output = scratch.text(text.aligned);
    return this.append(text, text.start, text.end, output) ? output : normalizeAll(this.#inContext, text);
  }

  /** Maps a range onto the end of `output`. Returns false, with nothing added, if it needs context. */
  append(text: Text, start: number, end: number, output: Text): boolean {
    output.reserve(INLINE_SIZE * (end - start));
    const outputStart = output.end;
    for (let at = this.#appendKnown(text.bytes, start, end, output); at < end; ) {
      const char = charAt(text.bytes, at);
      const entry = this.#table[char] === UNSEEN ? this.#learn(char) : this.#table[char];
      if (entry === NEEDS_CONTEXT) {
        output.end = outputStart;
        return false;
      }
      if (entry < 0) output.reserve(this.#pool[-entry] + INLINE_SIZE * (end - at));
      at = this.#appendKnown(text.bytes, at, end, output);
    }
    if (output.aligned) this.#align(text, start, end, output, outputStart);
    return true;
  }

  /** Stops at a character that has no entry or no room. Having no calls keeps the loop tight. */
  #appendKnown(bytes: Uint8Array, start: number, end: number, output: Text): number {
    const table = this.#table;
    const pool = this.#pool;
    const { view, capacity } = output;
    let written = output.end;
    let at = start;
    while (at < end) {
      for (; at < end; at++) {
        const byte = bytes[at];
        const entry = table[byte];
        if (byte >= 0x80 || entry <= 0) break;
        view.setInt32(written, entry, true);
        written = (written + ((entry >> 24) & 3)) | 0;
      }
      if (at === end) break;
      const entry = table[charAt(bytes, at)];
      if (entry > 0) {
        view.setInt32(written, entry, true);
        written += (entry >> 24) & 3;
      } else if (entry < NEEDS_CONTEXT && written + pool[-entry] + INLINE_SIZE * (end - at) <= capacity) {
        const size = pool[-entry];
        for (let done = 0; done < size; done += 4)
          view.setInt32(written + done, pool[1 - entry + (done >> 2)], true);
        written += size;
      } else break;
      at += charSize(bytes[at]);
    }
    output.end = written;
    return at;
  }

  #align(text: Text, start: number, end: number, { from, to }: Text, outputStart: number): void {
    const { bytes, from: sourceFrom, to: sourceTo } = text;
    const table = this.#table;
    for (let at = start, written = outputStart; at < end; at += charSize(bytes[at])) {
      const entry = table[charAt(bytes, at)];
      const size = entry > 0 ? (entry >> 24) & 3 : this.#pool[-entry];
      // Three places, whatever the size. The next character writes over any that are too many.
      from[written] = from[written + 1] = from[written + 2] = sourceFrom[at];
      to[written] = to[written + 1] = to[written + 2] = sourceTo[at];
      for (let place = written + INLINE_SIZE; place < written + size; place++) {
        from[place] = sourceFrom[at];
        to[place] = sourceTo[at];
      }
      written += size;
    }
  }

  #learn(char: number): number {
    const chars = this.#rule(char);
    this.#table[char] = chars ? this.#entryFor(chars) : NEEDS_CONTEXT;
    return this.#table[char];
  }

  #entryFor(chars: readonly number[]): number {
    const bytes = new Uint8Array(4 * chars.length + 4);
    const size = chars.reduce((at, char) => writeChar(bytes, at, char), 0);
    const word = (at: number) =>
      bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
    if (size <= INLINE_SIZE) return INLINE | (size << 24) | word(0);
    const position = this.#poolEnd;
    this.#pool = withRoom(this.#pool, position + chars.length + 1);
    this.#pool[this.#poolEnd++] = size;
    for (let at = 0; at < size; at += 4) this.#pool[this.#poolEnd++] = word(at);
    return -position;
  }
}
