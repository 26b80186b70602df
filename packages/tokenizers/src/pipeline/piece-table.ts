import { invalidArgument } from "@pollen-ml/core";
import { platform } from "#platform";
import { withRoom } from "../text/arrays.js";
import { KEPT_LENGTH } from "../text/scratch.js";

/** Every piece is copied as this many bytes first, which is all of most. */
const STRIDE = 12;

// Positions in the pool that are no piece's. Their sizes stop the loop that copies short pieces.
const UNSEEN = 0;
const SKIPPED = 1;
const FIRST_PIECE = 2;

/** Where a token stands among those that are decoded. */
const MIDDLE = 0;
export const FIRST = 1;
export const LAST = 2;

/** The bytes being joined. Decoding is synchronous, so one serves every tokenizer on a thread. */
class Output {
  length = 0;
  readonly bytes: Uint8Array;
  readonly view: DataView;
  readonly read: (length: number) => string;

  constructor(bytes: Uint8Array = new Uint8Array(4096)) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
    this.read = platform.textReader(bytes);
  }
}

let output = new Output();

function reserve(count: number): void {
  const { length, bytes } = output;
  if (length + count <= bytes.length) return;
  output = new Output(withRoom(bytes, length + count));
  output.length = length;
}

export function checkId(id: number): void {
  if (!Number.isInteger(id) || id < 0)
    throw invalidArgument(`a token id must be a whole number from 0 up, not ${id}`);
}

/** Returns nothing for an id that is left out. */
type PieceOf = (id: number, place: number) => Uint8Array | undefined;

/** The bytes that each id decodes to, worked out when the id is first seen. */
export class PieceTable {
  readonly #pieceOf: PieceOf;
  readonly #placeMatters: boolean;
  /** By place and then by id, where the piece is in the pool. */
  readonly #positions: Int32Array[];
  /** For each piece its size, and then its bytes, four to an element. */
  #pool = new Int32Array(1024).fill(STRIDE + 1, 0, FIRST_PIECE);
  #poolEnd = FIRST_PIECE;

  constructor(idCount: number, placeMatters: boolean, pieceOf: PieceOf) {
    this.#pieceOf = pieceOf;
    this.#placeMatters = placeMatters;
    this.#positions = Array.from({ length: placeMatters ? 4 : 1 }, () => new Int32Array(idCount));
  }

  /** The pieces end to end, with U+FFFD for what is not UTF-8. */
  join(ids: ArrayLike<number>): string {
    output.length = 0;
    if (this.#placeMatters) this.#appendWithEnds(ids);
    else this.#appendMiddles(ids, 0, ids.length);
    const text = output.read(output.length);
    if (output.bytes.length > 4 * KEPT_LENGTH) output = new Output();
    return text;
  }

  #appendWithEnds(ids: ArrayLike<number>): void {
    let first = 0;
    let last = ids.length - 1;
    while (first <= last && this.#find(ids[first], MIDDLE) === SKIPPED) first++;
    while (first < last && this.#find(ids[last], MIDDLE) === SKIPPED) last--;
    if (first > last) return;
    this.#append(ids[first], first === last ? FIRST | LAST : FIRST);
    this.#appendMiddles(ids, first + 1, last);
    if (last > first) this.#append(ids[last], LAST);
  }

  #appendMiddles(ids: ArrayLike<number>, start: number, end: number): void {
    for (let index = start; index < end; index++) {
      reserve(STRIDE * (end - index));
      index = this.#appendShort(ids, index, end);
      if (index < end) this.#append(ids[index], MIDDLE);
    }
  }

  /** Stops at an id whose piece is new, long or left out. Having no calls keeps the loop tight. */
  #appendShort(ids: ArrayLike<number>, start: number, end: number): number {
    const positions = this.#positions[MIDDLE];
    const pool = this.#pool;
    const { view } = output;
    let { length } = output;
    let index = start;
    for (; index < end; index++) {
      const id = ids[index];
      if (typeof id !== "number" || id >>> 0 !== id || id >= positions.length) break;
      const position = positions[id];
      const size = pool[position];
      if (size > STRIDE) break;
      view.setInt32(length, pool[(position + 1) | 0], true);
      view.setInt32((length + 4) | 0, pool[(position + 2) | 0], true);
      view.setInt32((length + 8) | 0, pool[(position + 3) | 0], true);
      length = (length + size) | 0;
    }
    output.length = length;
    return index;
  }

  #append(id: number, place: number): void {
    const position = this.#find(id, place);
    if (position === SKIPPED) return;
    const pool = this.#pool;
    const size = pool[position];
    reserve(size + 3);
    const { view, length } = output;
    for (let at = 0; at < size; at += 4) view.setInt32(length + at, pool[position + 1 + (at >> 2)], true);
    output.length += size;
  }

  #find(id: number, place: number): number {
    checkId(id);
    const positions = this.#positions[place];
    if (id >= positions.length) return SKIPPED;
    if (positions[id] === UNSEEN) {
      const piece = this.#pieceOf(id, place);
      positions[id] = piece ? this.#keep(piece) : SKIPPED;
    }
    return positions[id];
  }

  #keep(piece: Uint8Array): number {
    const position = this.#poolEnd;
    this.#poolEnd += 1 + ((piece.length + 3) >> 2);
    if (this.#poolEnd + STRIDE > this.#pool.length) this.#pool = withRoom(this.#pool, this.#poolEnd + STRIDE);
    const pool = this.#pool;
    pool[position] = piece.length;
    for (let at = 0; at < piece.length; at++) pool[position + 1 + (at >> 2)] |= piece[at] << (8 * (at & 3));
    return position;
  }
}
