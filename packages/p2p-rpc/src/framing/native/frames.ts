/**
 * Between Pollen peers, one kept stream carries all the calls from one peer to another.
 * A frame is a type (1 byte), a call id and a payload length (4 bytes each, little-endian), and the payload.
 */
export const NATIVE_PROTOCOL = "/pollen/rpc/1.0.0";

export const Frame = {
  /** From the caller: the timeout in ms (0 for none) as 4 bytes, then the handle. */
  OPEN: 1,
  MESSAGE: 2,
  /** The length, as 4 bytes, of a message that follows in fragments. */
  BEGIN: 3,
  FRAGMENT: 4,
  /** No more messages from this side. From the server, it also closes the call. */
  END: 5,
  /** Closes the call from either side, with the error's text. */
  ABORT: 6,
  /** Bytes that the reader has taken, as 4 bytes. */
  CREDIT: 7,
} as const;

export const HEADER_BYTES = 9;
/** Longer messages are sent in fragments, between which other calls get their turn. */
export const MAX_PAYLOAD_BYTES = 128 * 1024;

export function readUint32(bytes: Uint8Array, at: number): number {
  return (bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24)) >>> 0;
}

export function writeUint32(bytes: Uint8Array, at: number, value: number): void {
  bytes[at] = value;
  bytes[at + 1] = value >>> 8;
  bytes[at + 2] = value >>> 16;
  bytes[at + 3] = value >>> 24;
}

export function uint32(value: number): Uint8Array {
  const bytes = new Uint8Array(4);
  writeUint32(bytes, 0, value);
  return bytes;
}

/** Memory that is not zeroed, for callers that fill all of it before anyone reads it. */
export function allocate(length: number): Uint8Array {
  return new Uint8Array(Buffer.allocUnsafeSlow(length).buffer);
}
