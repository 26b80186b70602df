import type { Fields } from "../../config/fields.js";
import { lazy } from "../../lazy.js";
import type { Pieces } from "../../text/pieces.js";
import type { StringList } from "../../text/string-list.js";
import type { Text } from "../../text/text.js";
import { charAt, charSize, toBytes } from "../../text/utf8.js";
import { CHAR_COUNT } from "../../unicode/char-set.js";
import type { Model, WordEncoder } from "../model.js";
import type { TokenBuffer } from "../token-buffer.js";
import { ByteFallback, unknownId } from "../unknown-token.js";
import { NO_TOKEN, type Vocabulary } from "../vocabulary.js";
import { ByteBpe } from "./byte-bpe.js";
import { mergeWithDropout } from "./dropout.js";
import { merge } from "./merge.js";
import { MergeTable } from "./merge-table.js";
import { PartEncoder } from "./part-encoder.js";
import { Seams } from "./seams.js";

// Which affixes a character of a word takes.
const PREFIXED = 1;
const SUFFIXED = 2;

/** Starts from a word's characters and merges pairs in the order that they were learned. */
export class Bpe implements Model {
  readonly vocabulary: Vocabulary;
  readonly isRandom: boolean;
  readonly #table: MergeTable;
  readonly #dropout: number;
  readonly #prefix: string;
  readonly #suffix: string;
  readonly #ignoresMerges: boolean;
  readonly #fusesUnknown: boolean;
  readonly #unknown: (() => number) | undefined;
  readonly #fallback: ByteFallback | undefined;
  readonly #merges: StringList;
  readonly #seams: () => Seams | false;
  readonly #parts: PartEncoder;
  /** For each choice of affixes, the id plus two of each character that has been looked up. */
  readonly #symbolIds: Int32Array[] = [];

  constructor(fields: Fields, vocabulary: Vocabulary, merges: StringList) {
    this.vocabulary = vocabulary;
    this.#dropout = fields.number("dropout", 0);
    if (this.#dropout < 0 || this.#dropout > 1) throw fields.error("dropout", "must be from 0 to 1");
    this.isRandom = this.#dropout > 0;
    this.#prefix = fields.string("continuing_subword_prefix", "");
    this.#suffix = fields.string("end_of_word_suffix", "");
    this.#ignoresMerges = fields.boolean("ignore_merges", false) && !this.isRandom;
    this.#fusesUnknown = fields.boolean("fuse_unk", false);
    this.#unknown = fields.has("unk_token") ? unknownId(fields, vocabulary) : undefined;
    this.#fallback = fields.boolean("byte_fallback", false) ? new ByteFallback(vocabulary) : undefined;
    this.#table = new MergeTable(fields, vocabulary, merges, toBytes(this.#prefix).length);
    this.#merges = merges;
    this.#seams = lazy(() => this.#hasSeams() && new Seams(merges, false));
    this.#parts = new PartEncoder(this.#seams, this.#table.count, {
      encode: (text, start, end, tokens) => this.#merge(text, start, end, tokens),
    });
  }

  forRawBytes(): WordEncoder | undefined {
    if (this.isRandom || this.#prefix) return undefined;
    return new ByteBpe(this, this.#table, {
      merges: this.#merges,
      suffix: this.#suffix,
      ignoresMerges: this.#ignoresMerges,
    });
  }

  subdivide(words: Pieces): Pieces {
    const seams = this.#seams();
    return seams ? seams.subdivide(words) : words;
  }

  encode(text: Text, start: number, end: number, tokens: TokenBuffer): void {
    const whole = this.#ignoresMerges ? this.vocabulary.find(text.bytes, start, end) : NO_TOKEN;
    if (whole === NO_TOKEN) this.#parts.encode(text, start, end, tokens);
    else tokens.push(whole, end);
  }

  #merge({ bytes }: Text, start: number, end: number, tokens: TokenBuffer): void {
    const first = tokens.length;
    this.#pushSymbols(bytes, start, end, tokens);
    if (this.isRandom) mergeWithDropout(this.#table, tokens, first, this.#dropout);
    else merge(this.#table, tokens, first);
  }

  /** A character with no token at all takes up no room, which shifts the offsets after it, as upstream. */
  #pushSymbols(bytes: Uint8Array, start: number, end: number, tokens: TokenBuffer): void {
    let position = start;
    let unknownSize = 0;
    for (let at = start; at < end; ) {
      const size = charSize(bytes[at]);
      const char = charAt(bytes, at);
      const affixes =
        (at > start && this.#prefix ? PREFIXED : 0) | (at + size === end && this.#suffix ? SUFFIXED : 0);
      const id = this.#symbolId(char, affixes);
      const spelled = id === NO_TOKEN && affixes !== 0 ? toBytes(this.#spell(char, affixes)) : bytes;
      const from = spelled === bytes ? at : 0;
      const to = spelled === bytes ? at + size : spelled.length;
      at += size;
      if (id === NO_TOKEN && this.#fallback?.covers(spelled, from, to)) {
        for (let index = from; index < to; index++)
          tokens.push(this.#fallback.ids[spelled[index]], ++position);
        continue;
      }
      if (this.#unknown && unknownSize > 0 && (id !== NO_TOKEN || !this.#fusesUnknown)) {
        position += unknownSize;
        unknownSize = 0;
        tokens.push(this.#unknown(), position);
      }
      if (id === NO_TOKEN) unknownSize += size;
      else {
        position += size;
        tokens.push(id, position);
      }
    }
    if (this.#unknown && unknownSize > 0) tokens.push(this.#unknown(), position + unknownSize);
  }

  #spell(char: number, affixes: number): string {
    const prefix = affixes & PREFIXED ? this.#prefix : "";
    return prefix + String.fromCodePoint(char) + (affixes & SUFFIXED ? this.#suffix : "");
  }

  #symbolId(char: number, affixes: number): number {
    this.#symbolIds[affixes] ??= new Int32Array(CHAR_COUNT);
    const ids = this.#symbolIds[affixes];
    if (ids[char] === 0) ids[char] = this.vocabulary.idOf(this.#spell(char, affixes)) + 2;
    return ids[char] - 2;
  }

  /** Whether a character's symbols never depend on its neighbours, and only characters' own tokens merge. */
  #hasSeams(): boolean {
    const fallback = this.#fallback?.ids;
    if (!fallback || this.#prefix || this.#suffix || this.#ignoresMerges || this.isRandom) return false;
    const isCovered = (id: number, byte: number) =>
      id !== NO_TOKEN || (byte < 0x80 && this.#symbolId(byte, 0) !== NO_TOKEN);
    return fallback.every(isCovered) && !this.#table.mergesAnyOf(new Set(fallback));
  }
}
