import { invalidArgument } from "@pollen-ml/core";
import { withRoom } from "../text/arrays.js";
import { KEPT_LENGTH } from "../text/scratch.js";

const UNSEEN = 0;
const SKIPPED = -1;
/** Every piece is copied as this many bytes first, which is all of most. */
const STRIDE = 12;

let output = new Uint8Array(4096);
let outputView = new DataView(output.buffer);

function reserve(length: number): void {
  if (length <= output.length) return;
  output = withRoom(output, length);
  outputView = new DataView(output.buffer);
}

export function checkId(id: number): void {
  if (!Number.isInteger(id) || id < 0)
    throw invalidArgument(`a token id must be a whole number from 0 up, not ${id}`);
}

/** Where a token stands among those that are decoded. */
export const FIRST = 1;
export const LAST = 2;

/** The bytes that each id decodes to, worked out when the id is first seen. */
export class PieceTable {
  readonly #idCount: number;
  readonly #pieceOf: (id: number, place: number) => Uint8Array | undefined;
  /** For each id, four integers: a length plus one, and then twelve bytes. */
  readonly #middles: Int32Array;
  /** Whole pieces by id and place, for the ends of a text and for those that are longer. */
  readonly #pieces = new Map<number, Uint8Array>();

  /** `pieceOf` returns nothing for an id that is left out. */
  constructor(idCount: number, pieceOf: (id: number, place: number) => Uint8Array | undefined) {
    this.#idCount = idCount;
    this.#pieceOf = pieceOf;
    this.#middles = new Int32Array(4 * idCount);
  }

  /** The pieces end to end, valid until the next call. */
  join(ids: ArrayLike<number>): Uint8Array {
    let first = 0;
    let last = ids.length - 1;
    while (first <= last && this.#lengthOf(ids[first]) < 0) first++;
    while (first < last && this.#lengthOf(ids[last]) < 0) last--;
    if (first > last) return output.subarray(0, 0);
    let length = this.#append(ids[first], first === last ? FIRST | LAST : FIRST, 0);
    length = this.#appendMiddles(ids, first + 1, last, length);
    if (last > first) length = this.#append(ids[last], LAST, length);
    const joined = output.subarray(0, length);
    if (output.length > 4 * KEPT_LENGTH) {
      output = new Uint8Array(0);
      reserve(4096);
    }
    return joined;
  }

  #appendMiddles(ids: ArrayLike<number>, start: number, end: number, written: number): number {
    const middles = this.#middles;
    const idCount = this.#idCount;
    let length = written;
    reserve(length + STRIDE * (end - start));
    let view = outputView;
    for (let index = start; index < end; index++) {
      const id = ids[index];
      const entry = id << 2;
      const size = id >>> 0 === id && id < idCount ? middles[entry] - 1 : SKIPPED;
      if (size >= 0 && size <= STRIDE) {
        view.setInt32(length, middles[entry | 1], true);
        view.setInt32(length + 4, middles[entry | 2], true);
        view.setInt32(length + 8, middles[entry | 3], true);
        length += size;
      } else if (this.#lengthOf(id) >= 0) {
        length = this.#append(id, 0, length);
        reserve(length + STRIDE * (end - index));
        view = outputView;
      }
    }
    return length;
  }

  #append(id: number, place: number, at: number): number {
    let piece = this.#pieces.get(4 * id + place);
    if (!piece) {
      piece = this.#pieceOf(id, place) as Uint8Array;
      if (place !== 0 || piece.length > STRIDE) this.#pieces.set(4 * id + place, piece);
    }
    reserve(at + piece.length);
    for (let index = 0; index < piece.length; index++) output[at + index] = piece[index];
    return at + piece.length;
  }

  /** The length of an id's piece in the middle of a text, or a negative number if it is left out. */
  #lengthOf(id: number): number {
    checkId(id);
    if (id >= this.#idCount) return SKIPPED;
    const middles = this.#middles;
    if (middles[4 * id] === UNSEEN) {
      const piece = this.#pieceOf(id, 0);
      middles[4 * id] = piece ? piece.length + 1 : SKIPPED;
      for (let at = 0; piece && at < Math.min(piece.length, STRIDE); at++) {
        middles[4 * id + 1 + (at >> 2)] |= piece[at] << (8 * (at & 3));
      }
    }
    return middles[4 * id] - 1;
  }
}
