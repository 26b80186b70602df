import { checkLimit, type Limit } from "@pollen-ml/core";
import { allocate, Frame, HEADER_BYTES, MAX_PAYLOAD_BYTES, readUint32 } from "./frames.js";

const PAYLOAD_LIMIT: Limit = { name: "MAX_PAYLOAD_BYTES", max: MAX_PAYLOAD_BYTES, unit: "bytes" };
const EMPTY = new Uint8Array(0);

/**
 * Cuts chunks into frames. A payload that lies within one chunk is a view of it. A fragment is handed on
 * in the pieces that it arrives in, so that its bytes are copied only once, into their message.
 */
export class FrameReader {
  readonly #onFrame: (type: number, id: number, payload: Uint8Array) => void;
  readonly #header = new Uint8Array(HEADER_BYTES);
  #headerLength = 0;
  #missing = 0;
  #partial?: Uint8Array;

  constructor(onFrame: (type: number, id: number, payload: Uint8Array) => void) {
    this.#onFrame = onFrame;
  }

  push(chunk: Uint8Array): void {
    const header = this.#header;
    let at = 0;
    while (at < chunk.length) {
      if (this.#headerLength < HEADER_BYTES) {
        while (this.#headerLength < HEADER_BYTES && at < chunk.length)
          header[this.#headerLength++] = chunk[at++];
        if (this.#headerLength < HEADER_BYTES) return;
        this.#missing = readUint32(header, 5);
        checkLimit("a frame", this.#missing, PAYLOAD_LIMIT);
      }
      const length = Math.min(this.#missing, chunk.length - at);
      this.#take(length === 0 ? EMPTY : new Uint8Array(chunk.buffer, chunk.byteOffset + at, length));
      at += length;
    }
  }

  #take(piece: Uint8Array): void {
    const type = this.#header[0];
    let payload = piece;
    if (type !== Frame.FRAGMENT && (this.#partial || piece.length < this.#missing)) {
      payload = this.#partial ??= allocate(this.#missing);
      payload.set(piece, payload.length - this.#missing);
    }
    this.#missing -= piece.length;
    if (this.#missing === 0) {
      this.#headerLength = 0;
      this.#partial = undefined;
    } else if (type !== Frame.FRAGMENT) return;
    this.#onFrame(type, readUint32(this.#header, 1), payload);
  }
}
