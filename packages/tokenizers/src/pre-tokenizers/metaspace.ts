import type { Fields } from "../config/fields.js";
import type { Pieces } from "../text/pieces.js";
import { scratch } from "../text/scratch.js";
import type { Text } from "../text/text.js";
import { charAt, toBytes } from "../text/utf8.js";
import type { PreTokenizer } from "./pre-tokenizer.js";

const SPACE = 0x20;
const SCHEMES = ["always", "first", "never"] as const;

export function readPrependScheme(fields: Fields): (typeof SCHEMES)[number] {
  // Files older than `prepend_scheme` say the same with `add_prefix_space`.
  if (fields.boolean("add_prefix_space", true)) return fields.choice("prepend_scheme", SCHEMES, "always");
  return fields.choice("prepend_scheme", ["never"], "never");
}

/** Writes spaces as a visible mark, puts one in front, and cuts before each. */
export class Metaspace implements PreTokenizer {
  readonly findsTextStart: boolean;
  readonly #alwaysPrepends: boolean;
  readonly #splits: boolean;
  readonly #mark: number;
  readonly #markSize: number;
  /** The mark's bytes, the first lowest. */
  readonly #markWord: number;

  constructor(fields: Fields) {
    const mark = fields.char("replacement");
    const scheme = readPrependScheme(fields);
    this.findsTextStart = scheme === "first";
    this.#alwaysPrepends = scheme === "always";
    this.#splits = fields.boolean("split", true);
    this.#mark = mark.codePointAt(0) as number;
    this.#markSize = toBytes(mark).length;
    this.#markWord = toBytes(mark).reduceRight((word, byte) => (word << 8) | byte, 0);
  }

  split({ text, bounds, count }: Pieces): Pieces {
    const marked = scratch.text(text.aligned);
    const output = scratch.pieces(marked);
    marked.reserve(this.#markSize * (text.end - text.start + count));
    const { bytes } = text;
    const { bytes: target, view } = marked;
    const mark = this.#mark;
    const markLead = this.#markWord & 0xff;
    let written = 0;
    for (let piece = 0; piece < count; piece++) {
      const start = bounds[2 * piece];
      const end = bounds[2 * piece + 1];
      const prepends = this.#prepends(text, start);
      let wordStart = written;
      if (prepends) {
        view.setInt32(written, this.#markWord, true);
        written += this.#markSize;
      }
      if (text.aligned) this.#align(text, start, end, marked, wordStart, written);
      for (let at = start; at < end; at++) {
        const byte = bytes[at];
        if (byte !== SPACE && (byte !== markLead || charAt(bytes, at) !== mark)) {
          target[written++] = byte;
          continue;
        }
        if (this.#splits) {
          output.add(wordStart, written);
          wordStart = written;
        }
        view.setInt32(written, this.#markWord, true);
        written += byte === SPACE ? this.#markSize : 1;
      }
      output.add(wordStart, written);
    }
    marked.end = written;
    return output;
  }

  #prepends(text: Text, start: number): boolean {
    const first = charAt(text.bytes, start);
    if (first === SPACE || first === this.#mark) return false;
    return this.#alwaysPrepends || (this.findsTextStart && (text.aligned ? text.from[start] : start) === 0);
  }

  #align(text: Text, start: number, end: number, marked: Text, prefixStart: number, prefixEnd: number): void {
    marked.attribute(prefixStart, prefixEnd, text, start);
    const { bytes, from: sourceFrom, to: sourceTo } = text;
    const { from, to } = marked;
    for (let at = start, written = prefixEnd; at < end; at++) {
      for (let left = bytes[at] === SPACE ? this.#markSize : 1; left > 0; left--, written++) {
        from[written] = sourceFrom[at];
        to[written] = sourceTo[at];
      }
    }
  }
}
