import { type Frame, FrameReader } from "../protocol/grpc-frames.js";
import { MAX_RESPONSE_BYTES } from "./transport.js";

/** The client offers no compression. */
export function plainBytes({ isCompressed, bytes }: Frame): Buffer {
  if (isCompressed) throw new Error("expected an uncompressed gRPC message");
  return bytes;
}

/** Reads no further than its consumer has asked, so that the server is held back by flow control. */
export async function* readMessages(source: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const reader = new FrameReader(MAX_RESPONSE_BYTES);
  for await (const chunk of source) yield* reader.read(chunk).map(plainBytes);
  if (reader.isInsideMessage) throw new Error("the call ended inside a message");
}
