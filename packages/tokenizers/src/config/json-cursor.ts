import { invalidArgument, messageOf, type PollenError } from "@pollen-ml/core";
import type { StringList } from "../text/string-list.js";
import { fromBytes, toBytes } from "../text/utf8.js";

export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const OPEN_LIST = 0x5b;
export const CLOSE_LIST = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
const BACKSLASH = 0x5c;
const SPACE = 0x20;

/** Walks the bytes of a JSON file, so that a vocabulary can be read without making a string of each token. */
export class JsonCursor {
  readonly bytes: Uint8Array;
  at = 0;
  /** The field being read, for errors. */
  field = "the tokenizer";

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
    if (bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf) this.at = 3;
  }

  error(expected: string): PollenError {
    const place = this.at < this.bytes.length ? `at byte ${this.at}` : "but the file ends";
    return invalidArgument(`${this.field} is damaged: expected ${expected} ${place}`);
  }

  /** The next byte that is not whitespace, or -1 at the end. */
  peek(): number {
    const { bytes } = this;
    let at = this.at;
    while (at < bytes.length && bytes[at] <= SPACE && bytes[at] !== 0) at++;
    this.at = at;
    return at < bytes.length ? bytes[at] : -1;
  }

  take(byte: number): boolean {
    if (this.peek() !== byte) return false;
    this.at++;
    return true;
  }

  expect(byte: number): void {
    if (!this.take(byte)) throw this.error(`'${String.fromCharCode(byte)}'`);
  }

  /** Enters a list or an object and says whether it has members. */
  open(opening: number, closing: number): boolean {
    this.expect(opening);
    return !this.take(closing);
  }

  /** After a member, says whether another follows. */
  more(closing: number): boolean {
    if (this.take(COMMA)) return true;
    this.expect(closing);
    return false;
  }

  /** Adds a string to a list that has room for it. */
  stringInto(list: StringList): void {
    if (this.peek() !== QUOTE) throw this.error("a string");
    const { bytes } = this;
    const target = list.bytes;
    let end = list.byteLength;
    let at = this.at + 1;
    for (; at < bytes.length && bytes[at] !== QUOTE && bytes[at] !== BACKSLASH; at++)
      target[end++] = bytes[at];
    if (at < bytes.length && bytes[at] === QUOTE) {
      this.at = at + 1;
      list.close(end);
    } else {
      const unescaped = toBytes(this.value() as string);
      list.add(unescaped, 0, unescaped.length);
    }
  }

  /** Any value, through `JSON.parse`. */
  value(): unknown {
    const start = this.at;
    this.#skipValue();
    try {
      return JSON.parse(fromBytes(this.bytes, start, this.at));
    } catch (error) {
      throw invalidArgument(`${this.field} is damaged after byte ${start}: ${messageOf(error)}`);
    }
  }

  #skipValue(): void {
    const { bytes } = this;
    let depth = 0;
    for (let at = this.at; at < bytes.length; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) at = this.#closingQuote(at);
      else if (byte === OPEN_LIST || byte === OPEN_OBJECT) depth++;
      else if (depth > 0) depth -= Number(byte === CLOSE_LIST || byte === CLOSE_OBJECT);
      else if (byte === COMMA || byte === COLON || byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
        this.at = at;
        return;
      }
    }
    this.at = bytes.length;
  }

  #closingQuote(opening: number): number {
    for (let at = opening; ; ) {
      at = this.bytes.indexOf(QUOTE, at + 1);
      if (at < 0) return this.bytes.length;
      let backslashes = 0;
      while (this.bytes[at - 1 - backslashes] === BACKSLASH) backslashes++;
      if (backslashes % 2 === 0) return at;
    }
  }
}
