import protobuf from "protobufjs/light.js";

// protobufjs copies a large field up to four times as its buffer grows. These helpers lay out a message as
// pieces around such a field, which is then copied once.

/** A `bytes` field of at least this size is worth keeping out of protobufjs. */
export const LARGE_FIELD_BYTES = 16 * 1024;
const LENGTH_DELIMITED = 2;
const ALIGNMENT = 8;
/** `requires_grad: false` as two bytes and as three. Readers take the last value of a field, so it can pad. */
const FILLERS = [
  [0x18, 0],
  [0x18, 0x80, 0],
];

export const lengthOf = (pieces: readonly Uint8Array[]) =>
  pieces.reduce((sum, piece) => sum + piece.length, 0);

export function fieldHeader(id: number, length: number): Uint8Array {
  return protobuf.Writer.create()
    .uint32((id << 3) | LENGTH_DELIMITED)
    .uint32(length)
    .finish();
}

export function joinPieces(pieces: readonly Uint8Array[]): Uint8Array {
  const joined = protobuf.util.newBuffer(lengthOf(pieces));
  let offset = 0;
  for (const piece of pieces) {
    joined.set(piece, offset);
    offset += piece.length;
  }
  return joined;
}

/**
 * A `Tensor` as field `id`, starting `offset` bytes into its message. It is padded to put its buffer on a
 * multiple of 8, so that the receiver can view the elements where they arrive.
 */
export function alignedTensor(
  id: number,
  offset: number,
  buffer: Uint8Array,
  otherFields: Uint8Array,
): Uint8Array[] {
  const bufferHeader = fieldHeader(1, buffer.length);
  for (let padding = 2; ; padding++) {
    const header = fieldHeader(id, padding + bufferHeader.length + buffer.length + otherFields.length);
    if ((offset + header.length + padding + bufferHeader.length) % ALIGNMENT !== 0) continue;
    const filler = Array.from({ length: padding >> 1 }, (_, index) => FILLERS[index === 0 ? padding % 2 : 0]);
    return [header, Uint8Array.from(filler.flat()), bufferHeader, buffer, otherFields];
  }
}
