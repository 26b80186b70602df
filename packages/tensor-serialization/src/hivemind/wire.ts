import { checkLimit, type Limit } from "@pollen-ml/core";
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

// Two bytes on the wire make a tensor, and one a dimension, so both are counted before protobufjs builds them.
const MAX_TENSORS: Limit = { name: "MAX_TENSORS", max: 16_384, unit: "tensors" };
const MAX_TENSOR_HEADER: Limit = { name: "MAX_TENSOR_HEADER", max: 512, unit: "bytes besides its buffer" };

function forEachField(bytes: Uint8Array, id: number, visit: (field: Uint8Array) => void): void {
  for (const reader = protobuf.Reader.create(bytes); reader.pos < reader.len; ) {
    const tag = reader.uint32();
    if (tag === ((id << 3) | LENGTH_DELIMITED)) visit(reader.bytes());
    else reader.skipType(tag & 7);
  }
}

export function checkTensor(bytes: Uint8Array): void {
  if (bytes.length <= MAX_TENSOR_HEADER.max) return;
  let header = bytes.length;
  forEachField(bytes, 1, (buffer) => {
    header -= buffer.length;
  });
  checkLimit("a tensor", header, MAX_TENSOR_HEADER);
}

/** Checks the tensors that a message holds as field `id`. */
export function checkTensors(bytes: Uint8Array, id: number): void {
  let count = 0;
  forEachField(bytes, id, (tensor) => {
    checkLimit("a message", ++count, MAX_TENSORS);
    checkTensor(tensor);
  });
}
