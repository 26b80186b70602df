import { checkLimit } from "@pollen-ml/core";
import { MAX_TEXT_BYTES } from "../limits.js";
import { withRoom } from "./arrays.js";
import { charSize, toBytesInto, writeChar } from "./utf8.js";

/** What offsets count. With `utf16` they index the JavaScript string. */
export type OffsetUnit = "utf16" | "codePoints" | "bytes";

/** Spare bytes past the end, so that hot loops can read and write whole words. */
const SLACK = 16;
/** Below this length a loop beats the call into the runtime. */
const SHORT = 160;

/**
 * UTF-8 on its way through the pipeline, in `bytes[start..end]`. When it is `aligned`, byte `i` came from
 * `from[i]..to[i]` of the caller's string.
 */
export class Text {
  bytes = new Uint8Array(1024);
  view = new DataView(this.bytes.buffer);
  start = 0;
  end = 0;
  aligned = false;
  from = new Int32Array(0);
  to = new Int32Array(0);

  clear(aligned: boolean): this {
    this.start = this.end = 0;
    this.aligned = aligned;
    return this;
  }

  /** How far `end` can go without `reserve`. */
  get capacity(): number {
    return this.bytes.length - SLACK;
  }

  /** Makes room for `count` more bytes. It may replace the arrays. */
  reserve(count: number): void {
    const length = this.end + count + SLACK;
    if (length > this.bytes.length) {
      checkLimit("the text, at its largest,", this.end + count, MAX_TEXT_BYTES);
      this.bytes = withRoom(this.bytes, length);
      this.view = new DataView(this.bytes.buffer);
    }
    if (this.aligned && this.from.length < this.bytes.length) {
      this.from = withRoom(this.from, this.bytes.length);
      this.to = withRoom(this.to, this.bytes.length);
    }
  }

  /** Holds the string, aligned with it if a unit is given. */
  load(string: string, unit?: OffsetUnit): this {
    this.clear(unit !== undefined).reserve(3 * string.length);
    this.end = toBytesInto(string, this.bytes);
    if (unit && this.end === string.length) this.#alignAscii();
    else if (unit) this.#align(unit);
    return this;
  }

  /** Appends `source.bytes[start..end]`, each byte with its own origin. */
  copy(source: Text, start: number, end: number): void {
    this.reserve(end - start);
    const shift = this.end - start;
    if (end - start > SHORT) this.#copyLong(source, start, end);
    else {
      const { view, from, to } = this;
      for (let at = start; at < end; at += 4) view.setInt32(at + shift, source.view.getInt32(at, true), true);
      for (let at = start; this.aligned && at < end; at++) {
        from[at + shift] = source.from[at];
        to[at + shift] = source.to[at];
      }
    }
    this.end = end + shift;
  }

  /** Appends bytes that stand for the character at `origin` in `source`. */
  insert(bytes: Uint8Array, source: Text, origin: number): void {
    this.reserve(bytes.length);
    const start = this.end;
    for (let index = 0; index < bytes.length; index++) this.bytes[start + index] = bytes[index];
    this.end += bytes.length;
    this.attribute(start, this.end, source, origin);
  }

  insertChar(char: number, source: Text, origin: number): void {
    this.reserve(4);
    const start = this.end;
    this.end = writeChar(this.bytes, start, char);
    this.attribute(start, this.end, source, origin);
  }

  /** Gives a range the origin of one byte of `source`. Before its first byte that is an empty span. */
  attribute(start: number, end: number, source: Text, origin: number): void {
    if (!this.aligned) return;
    const from = source.from[Math.max(origin, source.start)];
    const to = origin < source.start ? from : source.to[origin];
    for (let at = start; at < end; at++) {
      this.from[at] = from;
      this.to[at] = to;
    }
  }

  #copyLong(source: Text, start: number, end: number): void {
    this.bytes.set(source.bytes.subarray(start, end), this.end);
    if (!this.aligned) return;
    this.from.set(source.from.subarray(start, end), this.end);
    this.to.set(source.to.subarray(start, end), this.end);
  }

  #alignAscii(): void {
    const { from, to, end } = this;
    for (let at = 0; at < end; at++) {
      from[at] = at;
      to[at] = at + 1;
    }
  }

  #align(unit: OffsetUnit): void {
    const { bytes, from, to, end } = this;
    const inBytes = unit === "bytes";
    const astralWidth = unit === "utf16" ? 2 : 1;
    for (let at = 0, offset = 0; at < end; ) {
      const size = charSize(bytes[at]);
      const next = offset + (inBytes ? size : size === 4 ? astralWidth : 1);
      // Filling three places, whatever the size, spares a loop.
      from[at] = from[at + 1] = from[at + 2] = offset;
      to[at] = to[at + 1] = to[at + 2] = next;
      if (size === 4) {
        from[at + 3] = offset;
        to[at + 3] = next;
      }
      at += size;
      offset = next;
    }
  }
}
