import { invalidArgument } from "@pollen-ml/core";
import { dataViewOf, elementsOf } from "../../bytes.js";

/** What the 8-bit formats share: one byte for each element, which indexes a table of float32. */
export const CODES = 256;
export const CODEBOOK_BYTES = CODES * 4;
export const LENGTH_BYTES = 8;

export function readLength(buffer: Uint8Array, offset: number): number {
  if (buffer.length < offset + LENGTH_BYTES) throw invalidArgument("an 8-bit tensor ends inside its header");
  return Number(dataViewOf(buffer).getBigUint64(offset, true));
}

export function writeLength(buffer: Uint8Array, offset: number, length: number): void {
  dataViewOf(buffer).setBigUint64(offset, BigInt(length), true);
}

export function checkCodebookLength(length: number): void {
  if (length !== CODES) throw invalidArgument(`an 8-bit codebook must have ${CODES} entries, not ${length}`);
}

export function readFloats(buffer: Uint8Array, offset: number, count: number): Float32Array {
  return elementsOf("FP32", buffer.subarray(offset, offset + count * 4));
}

export function lookUp(codes: Uint8Array, codebook: Float32Array, scale: number, values: Float32Array): void {
  for (let i = 0, count = codes.length; i < count; i++) values[i] = codebook[codes[i]] * scale;
}
