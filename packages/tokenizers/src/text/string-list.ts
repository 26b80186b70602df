import { withRoom } from "./arrays.js";
import { fromBytes } from "./utf8.js";

/** Many strings in one array of UTF-8. String `i` is `bytes[starts[i]..starts[i + 1]]`. */
export class StringList {
  bytes: Uint8Array;
  starts: Int32Array = new Int32Array(1024);
  count = 0;

  constructor(capacity = 1024) {
    this.bytes = new Uint8Array(capacity);
  }

  get byteLength(): number {
    return this.starts[this.count];
  }

  /** Ends a string that was written straight into `bytes`. */
  close(end: number): void {
    if (this.count + 2 > this.starts.length) this.starts = withRoom(this.starts, this.count + 2);
    this.starts[++this.count] = end;
  }

  add(source: Uint8Array, start: number, end: number): void {
    const shift = this.byteLength - start;
    this.bytes = withRoom(this.bytes, end + shift);
    for (let at = start; at < end; at++) this.bytes[at + shift] = source[at];
    this.close(end + shift);
  }

  get(index: number): string {
    return fromBytes(this.bytes, this.starts[index], this.starts[index + 1]);
  }
}
