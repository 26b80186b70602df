import { BYTE_CHARS, spellBytes } from "../../text/byte-alphabet.js";
import { toBytes, writeChar } from "../../text/utf8.js";
import type { Model, WordEncoder } from "../model.js";
import type { TokenBuffer } from "../token-buffer.js";
import { NO_TOKEN } from "../vocabulary.js";
import { merge } from "./merge.js";
import type { MergeTable } from "./merge-table.js";

const SPELLING = Uint16Array.from(BYTE_CHARS, (char) => char.charCodeAt(0));

/** Byte-level BPE on the bytes themselves, without spelling them in GPT-2's alphabet first. */
export class ByteBpe implements WordEncoder {
  readonly #model: Model;
  readonly #table: MergeTable;
  readonly #byteIds: Int32Array;
  readonly #lastByteIds: Int32Array;
  /** Room to spell the longest token, if whole words are to be looked up. */
  readonly #spelled: Uint8Array;

  constructor(model: Model, table: MergeTable, options: { suffix: string; ignoresMerges: boolean }) {
    const { vocabulary } = model;
    this.#model = model;
    this.#table = table;
    this.#byteIds = Int32Array.from(BYTE_CHARS, (char) => vocabulary.idOf(char));
    this.#lastByteIds = Int32Array.from(BYTE_CHARS, (char) => vocabulary.idOf(char + options.suffix));
    const { starts, count } = vocabulary.tokens;
    let longest = 0;
    for (let entry = 0; options.ignoresMerges && entry < count; entry++) {
      longest = Math.max(longest, starts[entry + 1] - starts[entry]);
    }
    this.#spelled = new Uint8Array(2 * longest);
  }

  encode(bytes: Uint8Array, start: number, end: number, tokens: TokenBuffer): void {
    const whole = 2 * (end - start) <= this.#spelled.length ? this.#findWhole(bytes, start, end) : NO_TOKEN;
    if (whole !== NO_TOKEN) {
      tokens.push(whole, end);
      return;
    }
    const first = tokens.length;
    for (let at = start; at < end; at++) {
      const id = (at + 1 < end ? this.#byteIds : this.#lastByteIds)[bytes[at]];
      if (id === NO_TOKEN) {
        tokens.length = first;
        this.#encodeSpelled(bytes.subarray(start, end), tokens);
        return;
      }
      tokens.push(id, at + 1);
    }
    merge(this.#table, tokens, first);
  }

  #findWhole(bytes: Uint8Array, start: number, end: number): number {
    let size = 0;
    for (let at = start; at < end; at++) size = writeChar(this.#spelled, size, SPELLING[bytes[at]]);
    return this.#model.vocabulary.find(this.#spelled, 0, size);
  }

  /** For a word with a byte that has no token. The ids are right, but their ends do not count raw bytes. */
  #encodeSpelled(word: Uint8Array, tokens: TokenBuffer): void {
    const spelled = toBytes(spellBytes(word));
    this.#model.encode(spelled, 0, spelled.length, tokens);
    tokens.endsAreLost = true;
  }
}
