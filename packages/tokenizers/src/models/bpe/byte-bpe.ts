import { lazy } from "../../lazy.js";
import { BYTE_CHARS, byteOfChar, spellBytes } from "../../text/byte-alphabet.js";
import type { StringList } from "../../text/string-list.js";
import { Text } from "../../text/text.js";
import { charAt, charBefore, countChars, writeChar } from "../../text/utf8.js";
import type { Model, WordEncoder } from "../model.js";
import type { TokenBuffer } from "../token-buffer.js";
import { NO_TOKEN } from "../vocabulary.js";
import { merge } from "./merge.js";
import type { MergeTable } from "./merge-table.js";
import { PartEncoder } from "./part-encoder.js";
import { Seams } from "./seams.js";

const SPELLING = Uint16Array.from(BYTE_CHARS, (char) => char.charCodeAt(0));

export interface ByteBpeOptions {
  readonly merges: StringList;
  readonly suffix: string;
  readonly ignoresMerges: boolean;
}

/** Byte-level BPE on the bytes themselves, without spelling them in GPT-2's alphabet first. */
export class ByteBpe implements WordEncoder {
  readonly #model: Model;
  readonly #table: MergeTable;
  readonly #byteIds: Int32Array;
  readonly #lastByteIds: Int32Array;
  readonly #parts: PartEncoder;
  readonly #hasEveryByte: boolean;
  /** By their last byte, a bit for the low five bits of each token's size, which spares most clauses a look-up. */
  readonly #sizesEndingIn = new Int32Array(256);
  /** Room to spell the longest token, if whole words are to be looked up. */
  readonly #spelled: Uint8Array;

  constructor(model: Model, table: MergeTable, { merges, suffix, ignoresMerges }: ByteBpeOptions) {
    const { vocabulary } = model;
    this.#model = model;
    this.#table = table;
    this.#byteIds = Int32Array.from(BYTE_CHARS, (char) => vocabulary.idOf(char));
    this.#lastByteIds = Int32Array.from(BYTE_CHARS, (char) => vocabulary.idOf(char + suffix));
    const seams = lazy(() => suffix === "" && new Seams(merges, true));
    this.#parts = new PartEncoder(seams, table.count, {
      encode: (text, start, end, tokens) => this.#merge(text, start, end, tokens),
    });
    this.#hasEveryByte = !this.#byteIds.includes(NO_TOKEN) && !this.#lastByteIds.includes(NO_TOKEN);
    const { bytes, starts, count } = vocabulary.tokens;
    let longest = 0;
    for (let entry = 0; ignoresMerges && entry < count; entry++) {
      const end = starts[entry + 1];
      const size = countChars(bytes, starts[entry], end);
      const last = size > 0 ? byteOfChar(charAt(bytes, charBefore(bytes, end))) : -1;
      if (last >= 0) this.#sizesEndingIn[last] |= 1 << size;
      longest = Math.max(longest, size);
    }
    this.#spelled = new Uint8Array(2 * longest);
  }

  encode(text: Text, start: number, end: number, tokens: TokenBuffer): void {
    const { bytes } = text;
    const size = end - start;
    const mayBeToken = 2 * size <= this.#spelled.length && (this.#sizesEndingIn[bytes[end - 1]] >>> size) & 1;
    const whole = mayBeToken ? this.#findWhole(bytes, start, end) : NO_TOKEN;
    if (whole !== NO_TOKEN) tokens.push(whole, end);
    else if (this.#hasEveryByte || this.#hasTokens(bytes, start, end))
      this.#parts.encode(text, start, end, tokens);
    else {
      // The ids are right this way, but their ends do not count raw bytes.
      const spelled = new Text().load(spellBytes(bytes.subarray(start, end)));
      this.#model.encode(spelled, 0, spelled.end, tokens);
      tokens.endsAreLost = true;
    }
  }

  #hasTokens(bytes: Uint8Array, start: number, end: number): boolean {
    const byteIds = this.#byteIds;
    let all = this.#lastByteIds[bytes[end - 1]];
    for (let at = start; at < end - 1; at++) all |= byteIds[bytes[at]];
    return all !== NO_TOKEN;
  }

  #merge({ bytes }: Text, start: number, end: number, tokens: TokenBuffer): void {
    tokens.reserve(end - start);
    const { ids, ends, length: first } = tokens;
    const byteIds = this.#byteIds;
    for (let at = start; at < end; at++) {
      ids[first + at - start] = byteIds[bytes[at]];
      ends[first + at - start] = at + 1;
    }
    tokens.length += end - start;
    ids[tokens.length - 1] = this.#lastByteIds[bytes[end - 1]];
    merge(this.#table, tokens, first);
  }

  #findWhole(bytes: Uint8Array, start: number, end: number): number {
    let size = 0;
    for (let at = start; at < end; at++) size = writeChar(this.#spelled, size, SPELLING[bytes[at]]);
    return this.#model.vocabulary.find(this.#spelled, 0, size);
  }
}
