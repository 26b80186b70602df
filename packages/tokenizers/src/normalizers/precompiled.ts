import { messageOf } from "@pollen-ml/core";
import type { Fields } from "../config/fields.js";
import { scratch } from "../text/scratch.js";
import type { Text } from "../text/text.js";
import { charBefore, charSize, countChars, toBytes } from "../text/utf8.js";
import { attaches, graphemeEnd } from "../unicode/graphemes.js";
import { CharMap } from "./char-map.js";
import { Charsmap } from "./charsmap.js";
import type { Normalizer } from "./normalizer.js";

/** A grapheme of fewer bytes than this is replaced whole. Any other goes a character at a time. */
const SHORT_GRAPHEME = 6;

export function precompiled(fields: Fields): Normalizer {
  const base64 = fields.string("precompiled_charsmap");
  let charsmap: Charsmap;
  try {
    charsmap = new Charsmap(base64);
  } catch (error) {
    throw fields.error("precompiled_charsmap", `is damaged: ${messageOf(error)}`);
  }
  const alone = (char: number) => {
    const bytes = toBytes(String.fromCodePoint(char));
    const chars = charsmap.find(bytes, 0, bytes.length) ?? [char];
    return attaches(char) || chars.length === 0 ? undefined : chars;
  };
  return new CharMap(alone, [{ normalize: (text) => replaceGraphemes(charsmap, text) }]);
}

function replaceGraphemes(charsmap: Charsmap, text: Text): Text {
  const { bytes, end } = text;
  const writer = new Writer(text);
  for (let at = text.start; at < end; ) {
    // Between two ASCII characters only CR LF holds together.
    const isPlain = bytes[at] < 0x80 && bytes[at + 1] < 0x80 && bytes[at] !== 0x0d;
    const stop = isPlain ? at + 1 : graphemeEnd(bytes, at, end);
    const whole = stop - at < SHORT_GRAPHEME ? charsmap.find(bytes, at, stop) : undefined;
    if (whole) writer.replace(at, stop, whole);
    else if (!isPlain) {
      for (; at < stop; at += charSize(bytes[at])) {
        const next = at + charSize(bytes[at]);
        const chars = charsmap.find(bytes, at, next);
        if (chars) writer.replace(at, next, chars);
      }
    }
    at = stop;
  }
  return writer.finish();
}

/** Applies replacements with the offsets that Hugging Face gives them, oddities included. */
class Writer {
  readonly #text: Text;
  readonly #output: Text;
  #copied: number;
  /** The next character to take an origin from. It lags behind if the text began with deletions. */
  #origin: number;
  #endsWithInsertion = false;

  constructor(text: Text) {
    this.#text = text;
    this.#output = scratch.text(text.aligned);
    this.#copied = this.#origin = text.start;
  }

  replace(start: number, end: number, chars: number[]): void {
    const text = this.#text;
    const output = this.#output;
    this.#copyUpTo(start);
    this.#copied = end;
    if (chars.length === 0 && output.end === 0) return;
    if (chars.length === 0 && this.#endsWithInsertion) {
      output.attribute(charBefore(output.bytes, output.end), output.end, text, this.#origin);
    }
    let left = countChars(text.bytes, start, end);
    this.#endsWithInsertion = chars.length > left;
    for (const char of chars)
      output.insertChar(char, text, left-- > 0 ? this.#takeOrigin() : this.#origin - 1);
    for (; left > 0; left--) this.#takeOrigin();
  }

  finish(): Text {
    this.#copyUpTo(this.#text.end);
    return this.#output;
  }

  #takeOrigin(): number {
    const origin = this.#origin;
    this.#origin += charSize(this.#text.bytes[origin]);
    return origin;
  }

  #copyUpTo(end: number): void {
    if (end === this.#copied) return;
    const output = this.#output;
    const start = output.end;
    output.copy(this.#text, this.#copied, end);
    this.#endsWithInsertion = false;
    if (this.#origin === this.#copied || !output.aligned) this.#origin = end;
    else {
      for (let at = start; at < output.end; at += charSize(output.bytes[at])) {
        output.attribute(at, at + charSize(output.bytes[at]), this.#text, this.#takeOrigin());
      }
    }
  }
}
