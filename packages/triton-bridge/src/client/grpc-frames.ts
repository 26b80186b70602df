import type { ClientHttp2Stream } from "node:http2";
import { checkLimit } from "@pollen-ml/core";
import { MAX_RESPONSE_BYTES } from "./transport.js";

/** A compression flag and a big-endian length come before each message. */
export const PREFIX_BYTES = 5;

export function writeMessage(
  stream: ClientHttp2Stream,
  message: readonly Uint8Array[],
  isLast: boolean,
): void {
  const first = Buffer.allocUnsafe(PREFIX_BYTES + message[0].length);
  first[0] = 0;
  first.writeUInt32BE(
    message.reduce((length, chunk) => length + chunk.length, 0),
    1,
  );
  first.set(message[0], PREFIX_BYTES);
  const chunks = message.with(0, first);
  const last = chunks.pop();
  for (const chunk of chunks) stream.write(chunk);
  if (isLast) stream.end(last);
  else stream.write(last);
}

/** The length of the first message in `chunks` with its prefix, all of which they must hold. */
export function frameLength(chunks: readonly Buffer[]): number {
  const prefix = chunks[0].length >= PREFIX_BYTES ? chunks[0] : Buffer.concat(chunks, PREFIX_BYTES);
  if (prefix[0] !== 0) throw new Error("expected an uncompressed gRPC message");
  checkLimit("the message", prefix.readUInt32BE(1), MAX_RESPONSE_BYTES);
  return PREFIX_BYTES + prefix.readUInt32BE(1);
}

/** Reads no further than its consumer has asked, so that the server is held back by flow control. */
export async function* readMessages(source: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let chunks: Buffer[] = [];
  let received = 0;
  for await (const chunk of source) {
    chunks.push(chunk);
    received += chunk.length;
    while (received >= PREFIX_BYTES) {
      const length = frameLength(chunks);
      if (received < length) break;
      const bytes = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
      received -= length;
      chunks = received > 0 ? [bytes.subarray(length)] : [];
      yield bytes.subarray(PREFIX_BYTES, length);
    }
  }
  if (received > 0) throw new Error("the call ended inside a message");
}
