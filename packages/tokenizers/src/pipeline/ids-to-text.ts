import { platform } from "#platform";
import type { AddedVocabulary } from "../added-tokens/added-vocabulary.js";
import { byteFallback, fallbackByte } from "../decoders/byte-fallback.js";
import { byteLevel } from "../decoders/byte-level.js";
import { type Decoder, fuse } from "../decoders/decoder.js";
import { lazy } from "../lazy.js";
import { NO_TOKEN } from "../models/vocabulary.js";
import { readSpelledBytes, spellBytes } from "../text/byte-alphabet.js";
import { fromBytes, toBytes } from "../text/utf8.js";
import { checkId, FIRST, LAST, PieceTable } from "./piece-table.js";

/** No UTF-8 has this byte, so a piece of it sends the text the slow way. */
const NOT_UTF8 = Uint8Array.of(0xff);

/**
 * Runs the decoders. Nearly all chains treat each token on its own, then read bytes out of the tokens, then
 * join them. That much is worked out once for each id, and decoding is then copying.
 */
export class IdsToText {
  readonly #vocabulary: AddedVocabulary;
  readonly #decoders: readonly Decoder[];
  readonly #perToken: readonly Decoder[];
  readonly #toBytes: Decoder | undefined;
  /** The steps after the tokens have become one string. Absent if the chain has another shape. */
  readonly #onWhole: readonly Decoder[] | undefined;
  readonly #keepingSpecial = lazy(() => this.#table(false));
  readonly #skippingSpecial = lazy(() => this.#table(true));

  constructor(vocabulary: AddedVocabulary, decoders: readonly Decoder[]) {
    this.#vocabulary = vocabulary;
    this.#decoders = decoders;
    const rest = [...decoders];
    this.#perToken = rest.splice(
      0,
      [...decoders, fuse].findIndex((decoder) => !decoder.mapToken),
    );
    this.#toBytes = rest[0] === byteLevel || rest[0] === byteFallback ? rest.shift() : undefined;
    if (this.#toBytes === byteLevel || rest.length === 0 || rest[0] === fuse) {
      this.#onWhole = rest[0] === fuse ? rest.slice(1) : rest;
    }
  }

  decode(ids: ArrayLike<number>, skipsSpecial: boolean): string {
    if (!this.#onWhole) return this.#decodeStepByStep(ids, skipsSpecial);
    const text = (skipsSpecial ? this.#skippingSpecial : this.#keepingSpecial)().join(ids);
    // `ByteFallback` has its own rule for what is not UTF-8.
    if (this.#toBytes === byteFallback && text.includes("\ufffd"))
      return this.#decodeStepByStep(ids, skipsSpecial);
    return this.#onWhole.length === 0 ? text : run(this.#onWhole, [text]);
  }

  #decodeStepByStep(ids: ArrayLike<number>, skipsSpecial: boolean): string {
    const tokens = Array.from(ids, (id) => this.#tokenOf(id, skipsSpecial));
    return run(
      this.#decoders,
      tokens.filter((token) => token !== undefined),
    );
  }

  /** Whether the decoders never see this id. */
  leavesOut(id: number, skipsSpecial: boolean): boolean {
    return this.#tokenOf(id, skipsSpecial) === undefined;
  }

  /** What a token adds in the middle of a text, which need not be whole characters. */
  bytesOf(id: number): Uint8Array | undefined {
    const token = this.#tokenOf(id, false);
    return token === undefined ? undefined : this.#piece(token, 0);
  }

  #table(skipsSpecial: boolean): PieceTable {
    const { model, added, idCount } = this.#vocabulary;
    const placeMatters = this.#perToken.length > 0;
    const isOnlySpelled = this.#toBytes === byteLevel && !placeMatters;
    const addedStarts = new Set([...added.values()].map(({ token }) => toBytes(token.content)[0]));
    const { bytes, starts } = model.tokens;
    return new PieceTable(idCount, placeMatters, (id, place) => {
      // An ordinary byte-level token need not become a string. One that reads like an added token may be special.
      const entry = isOnlySpelled && !added.has(id) ? model.entryOf(id) : -1;
      if (entry >= 0 && !addedStarts.has(bytes[starts[entry]]))
        return readSpelledBytes(bytes, starts[entry], starts[entry + 1]);
      const token = this.#tokenOf(id, skipsSpecial);
      if (token === undefined) return undefined;
      const piece = this.#piece(token, place);
      // An empty token ends a run of fallback bytes, which joined bytes would not show.
      return piece.length === 0 && this.#toBytes === byteFallback && place === 0 ? NOT_UTF8 : piece;
    });
  }

  #piece(token: string, place: number): Uint8Array {
    const where = { isFirst: (place & FIRST) !== 0, isLast: (place & LAST) !== 0 };
    const text = this.#perToken.reduce((mapped, { mapToken }) => mapToken?.(mapped, where) ?? mapped, token);
    if (this.#toBytes === byteLevel) return readSpelledBytes(toBytes(text));
    const byte = this.#toBytes === byteFallback ? fallbackByte(text) : undefined;
    return byte === undefined ? toBytes(text) : Uint8Array.of(byte);
  }

  #tokenOf(id: number, skipsSpecial: boolean): string | undefined {
    checkId(id);
    const vocabulary = this.#vocabulary;
    const token = vocabulary.tokenOf(id);
    if (token === undefined || (skipsSpecial && vocabulary.isSpecial(token))) return undefined;
    const isPlainText = vocabulary.added.has(id) && vocabulary.model.idOf(token) === NO_TOKEN;
    return isPlainText && this.#toBytes === byteLevel && readsAsGarbage(token)
      ? spellBytes(toBytes(token))
      : token;
  }
}

function run(decoders: readonly Decoder[], tokens: string[]): string {
  const parts = decoders.reduce((current, decoder) => decoder.decode(current), tokens);
  return parts.length === 1 ? parts[0] : parts.join("");
}

/** Upstream takes an added token such as `café` or `đem` for spelled bytes, and so loses it. */
function readsAsGarbage(token: string): boolean {
  const bytes = readSpelledBytes(toBytes(token));
  return !platform.isUtf8(bytes) || /[^\P{Cc}\t\n\r]/u.test(fromBytes(bytes));
}
