import { closeSync, fstatSync, openSync, unlink, writeSync } from "node:fs";
import { type LogLimits, type LogName, segmentOffsets, segmentPath } from "./segments.js";

/** Appends to a log and deletes its oldest files. A log has one writer at a time. */
export class LogWriter {
  readonly #path: (offset: number) => string;
  readonly #limits: LogLimits;
  readonly #offsets: number[];
  #file: number;
  /** Bytes in the newest file. */
  #size: number;

  constructor(folder: string, name: LogName, limits: LogLimits) {
    this.#path = (offset) => segmentPath(folder, name, offset);
    this.#limits = limits;
    this.#offsets = segmentOffsets(folder, name);
    if (this.#offsets.length === 0) this.#offsets.push(0);
    this.#file = openSync(this.#path(this.#offsets.at(-1) as number), "a", 0o600);
    this.#size = fstatSync(this.#file).size;
  }

  get end(): number {
    return (this.#offsets.at(-1) as number) + this.#size;
  }

  write(bytes: Uint8Array): void {
    const { segmentBytes } = this.#limits;
    for (let done = 0; done < bytes.length; ) {
      if (this.#size >= segmentBytes) this.#rotate();
      const written = writeSync(
        this.#file,
        bytes,
        done,
        Math.min(bytes.length - done, segmentBytes - this.#size),
      );
      done += written;
      this.#size += written;
    }
  }

  close(): void {
    closeSync(this.#file);
  }

  #rotate(): void {
    const { end } = this;
    const next = openSync(this.#path(end), "a", 0o600);
    closeSync(this.#file);
    this.#file = next;
    this.#size = 0;
    this.#offsets.push(end);
    // Freeing a large file takes milliseconds, which the job should not wait for.
    for (const offset of this.#offsets.splice(0, Math.max(0, this.#offsets.length - this.#limits.segments))) {
      unlink(this.#path(offset), () => {});
    }
  }
}
