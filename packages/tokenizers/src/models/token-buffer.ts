import { withRoom } from "../text/arrays.js";

/**
 * Tokens as a model emits them. Each begins where the one before it ends, or has that one's range if both
 * end at the same place.
 */
export class TokenBuffer {
  ids = new Uint32Array(1024);
  /** Where each token ends in the text. */
  ends = new Int32Array(1024);
  length = 0;
  /** Set by an encoder that could give the ids of a word but not their ends. */
  endsAreLost = false;

  /** Makes room for `count` more tokens. It may replace the arrays. */
  reserve(count: number): void {
    if (this.length + count <= this.ids.length) return;
    this.ids = withRoom(this.ids, this.length + count);
    this.ends = withRoom(this.ends, this.length + count);
  }

  shrink(): void {
    this.ids = new Uint32Array(1024);
    this.ends = new Int32Array(1024);
  }

  push(id: number, end: number): void {
    this.reserve(1);
    this.ids[this.length] = id;
    this.ends[this.length++] = end;
  }

  reverseFrom(first: number): void {
    const { ids, ends } = this;
    for (let left = first, right = this.length - 1; left < right; left++, right--) {
      const id = ids[left];
      const end = ends[left];
      ids[left] = ids[right];
      ends[left] = ends[right];
      ids[right] = id;
      ends[right] = end;
    }
  }
}
