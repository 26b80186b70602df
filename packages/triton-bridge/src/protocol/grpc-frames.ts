import type { Writable } from "node:stream";
import { checkLimit, type Limit } from "@pollen-ml/core";
import { Joiner } from "./chunks.js";

/** A compression flag and a big-endian length come before each message. */
export const PREFIX_BYTES = 5;
/** The most that the prefix can announce. */
const MAX_GRPC_MESSAGE: Limit = { name: "MAX_GRPC_MESSAGE", max: 2 ** 32 - 1, unit: "bytes" };

export interface Frame {
  readonly isCompressed: boolean;
  readonly bytes: Buffer;
}

/** Returns false where the writer should wait for `drain`. */
export function writeMessage(stream: Writable, message: readonly Uint8Array[], isLast: boolean): boolean {
  const length = lengthOf(message);
  checkLimit("the message", length, MAX_GRPC_MESSAGE);
  let last: Uint8Array = Buffer.allocUnsafe(PREFIX_BYTES + message[0].length);
  last[0] = 0;
  (last as Buffer).writeUInt32BE(length, 1);
  last.set(message[0], PREFIX_BYTES);
  stream.cork();
  for (let index = 1; index < message.length; index++) {
    stream.write(last);
    last = message[index];
  }
  if (isLast) stream.end(last);
  else stream.write(last);
  stream.uncork();
  return !stream.writableNeedDrain;
}

export function lengthOf(chunks: readonly Uint8Array[]): number {
  return chunks.reduce((length, chunk) => length + chunk.length, 0);
}

/** Cuts the bytes of a call into its messages. */
export class FrameReader {
  readonly #limit: Limit;
  /** The start of a prefix that a chunk ended in. */
  #rest: Buffer | undefined;
  #partial: { readonly isCompressed: boolean; readonly length: number; readonly joiner: Joiner } | undefined;

  constructor(limit: Limit) {
    this.#limit = limit;
  }

  get isInsideMessage(): boolean {
    return this.#rest !== undefined || this.#partial !== undefined;
  }

  /** The messages that this chunk completes. */
  read(chunk: Buffer): Frame[] {
    const bytes = this.#rest ? Buffer.concat([this.#rest, chunk]) : chunk;
    const frames: Frame[] = [];
    let offset = 0;
    while (this.#partial || bytes.length - offset >= PREFIX_BYTES) {
      if (!this.#partial) {
        const length = bytes.readUInt32BE(offset + 1);
        checkLimit("the message", length, this.#limit);
        // Tensors come last in a message, so aligning its end aligns them.
        this.#partial = { isCompressed: bytes[offset] !== 0, length, joiner: new Joiner(length, length) };
        offset += PREFIX_BYTES;
      }
      const { isCompressed, length, joiner } = this.#partial;
      const part = bytes.subarray(offset, offset + length - joiner.length);
      if (part.length > 0) joiner.add(part);
      offset += part.length;
      if (joiner.length < length) break;
      frames.push({ isCompressed, bytes: joiner.join() });
      this.#partial = undefined;
    }
    this.#rest = offset < bytes.length ? bytes.subarray(offset) : undefined;
    return frames;
  }
}
