import { statSync } from "node:fs";
import { open } from "node:fs/promises";
import type { LogExtent } from "../api.js";
import { ignoreMissing } from "../store/folders.js";
import { type LogName, segmentOffsets, segmentPath } from "./segments.js";

const CHUNK_BYTES = 256 * 1024;

export interface LogChunk {
  readonly offset: number;
  readonly bytes: Buffer;
}

/** Reads a log by byte range, while it is being written and rotated. */
export class LogReader {
  readonly folder: string;
  readonly name: LogName;

  constructor(folder: string, name: LogName = "log") {
    this.folder = folder;
    this.name = name;
  }

  exists(): boolean {
    return segmentOffsets(this.folder, this.name).length > 0;
  }

  extent(): LogExtent {
    const offsets = segmentOffsets(this.folder, this.name);
    const last = offsets.at(-1);
    if (last === undefined) return { start: 0, end: 0 };
    const file = statSync(segmentPath(this.folder, this.name, last), { throwIfNoEntry: false });
    return file ? { start: offsets[0], end: last + file.size } : this.extent();
  }

  /** Yields what is kept of a range. A gap between two chunks is a part that rotation has deleted. */
  async *read(start = 0, end = this.extent().end): AsyncGenerator<LogChunk> {
    const offsets = segmentOffsets(this.folder, this.name);
    for (const [index, base] of offsets.entries()) {
      const until = Math.min(end, offsets[index + 1] ?? end);
      let offset = Math.max(start, base);
      if (offset >= until) continue;
      const file = await open(segmentPath(this.folder, this.name, base)).catch(ignoreMissing);
      try {
        while (file && offset < until) {
          const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, until - offset));
          const { bytesRead } = await file.read(buffer, 0, buffer.length, offset - base);
          if (bytesRead === 0) break;
          yield { offset, bytes: buffer.subarray(0, bytesRead) };
          offset += bytesRead;
        }
      } finally {
        await file?.close();
      }
    }
  }

  async tail(maxBytes: number): Promise<string> {
    const { end } = this.extent();
    const parts = [];
    for await (const { bytes } of this.read(end - maxBytes, end)) parts.push(bytes);
    return Buffer.concat(parts).toString();
  }
}
