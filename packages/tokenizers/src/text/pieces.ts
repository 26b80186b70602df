import { withRoom } from "./arrays.js";
import type { Text } from "./text.js";

/** Ranges of a text, in order and never empty. Piece `i` is `bounds[2 * i]..bounds[2 * i + 1]`. */
export class Pieces {
  text: Text;
  bounds = new Int32Array(256);
  count = 0;

  constructor(text: Text) {
    this.text = text;
  }

  /** Makes room for `count` more pieces. It may replace `bounds`. */
  reserve(count: number): void {
    const length = 2 * (this.count + count + 1);
    if (length > this.bounds.length) this.bounds = withRoom(this.bounds, length);
  }

  /** Leaves out an empty range. */
  add(start: number, end: number): this {
    if (start >= end) return this;
    this.reserve(1);
    this.bounds[2 * this.count] = start;
    this.bounds[2 * this.count++ + 1] = end;
    return this;
  }
}
