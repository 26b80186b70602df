import { Pieces } from "./pieces.js";
import { Text } from "./text.js";

/** Buffers that grew past this many elements are dropped after the call that needed them. */
export const KEPT_LENGTH: number = 1 << 20;

/**
 * The buffers that stages write to, lent as a stack so that encoding allocates nothing. Encoding is
 * synchronous, so one set serves every tokenizer on a thread.
 */
class Scratch {
  /** How many buffers are lent. Set it back to return the later ones. */
  used = 0;
  #texts: Text[] = [];
  #pieces: Pieces[] = [];
  #cuts = new Int32Array(1024);

  text(aligned: boolean): Text {
    return this.#texts[this.#lend()].clear(aligned);
  }

  pieces(text: Text): Pieces {
    const pieces = this.#pieces[this.#lend()];
    pieces.text = text;
    pieces.count = 0;
    return pieces;
  }

  /** Room for what a pattern finds in `length` bytes, valid until the next call. */
  cuts(length: number): Int32Array {
    if (2 * length + 2 > this.#cuts.length) this.#cuts = new Int32Array(3 * length + 2);
    return this.#cuts;
  }

  /** Returns every buffer, and frees them if the text that they served was long. */
  release(length: number): void {
    this.used = 0;
    if (length <= KEPT_LENGTH) return;
    this.#texts = [];
    this.#pieces = [];
    this.#cuts = new Int32Array(1024);
  }

  #lend(): number {
    if (this.used === this.#texts.length) {
      const text = new Text();
      this.#texts.push(text);
      this.#pieces.push(new Pieces(text));
    }
    return this.used++;
  }
}

export const scratch: Scratch = new Scratch();
