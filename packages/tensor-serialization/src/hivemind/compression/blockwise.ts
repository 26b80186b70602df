import { invalidArgument } from "@pollen-ml/core";
import { bytesOf } from "../../bytes.js";
import { elementCount } from "../../tensor.js";
import {
  CODEBOOK_BYTES,
  CODES,
  checkCodebookLength,
  LENGTH_BYTES,
  lookUp,
  readFloats,
  readLength,
  writeLength,
} from "./codebook.js";
import { type Compressor, checkBufferLength, checkFinite } from "./compressor.js";

const BLOCK = 4096;
const SCALES_OFFSET = 2 * LENGTH_BYTES;
const DECADES = 7;

/** The dynamic 8-bit type of bitsandbytes: from 1e-7 to 1, each decade has twice the steps of the one below. */
function dynamicCodebook(): Float32Array {
  const codes = [0, 1];
  for (let decade = 0; decade < DECADES; decade++) {
    const steps = 2 ** decade;
    for (let step = 0; step < steps; step++) {
      const value = 10 ** (decade + 1 - DECADES) * (0.1 + (0.9 * (step + 0.5)) / steps);
      codes.push(value, -value);
    }
  }
  return Float32Array.from(codes).sort();
}

const CODEBOOK = dynamicCodebook();
const scaled = new Float32Array(BLOCK);
const scaledBits = new Int32Array(scaled.buffer);
/** What is left of a float32 after this shift, its sign, exponent and 9 bits more, chooses its code. */
const TABLE_SHIFT = 14;
let codeTable: Uint8Array | undefined;

/** The nearest code to the middle of each range of floats, which is under a seventh of a step wide. */
function tabulateCodes(): Uint8Array {
  const table = new Uint8Array(2 ** (32 - TABLE_SHIFT));
  let code = 0;
  for (let cell = 0; cell < table.length; cell++) {
    scaledBits[0] = (cell << TABLE_SHIFT) | (1 << (TABLE_SHIFT - 1));
    while (code < CODES - 1 && scaled[0] > (CODEBOOK[code] + CODEBOOK[code + 1]) / 2) code++;
    while (code > 0 && scaled[0] < (CODEBOOK[code - 1] + CODEBOOK[code]) / 2) code--;
    table[cell] = code;
  }
  return table;
}

function quantize(values: Float32Array, scale: number, table: Uint8Array, codes: Uint8Array): void {
  const count = values.length;
  for (let i = 0; i < count; i++) scaled[i] = values[i] * scale;
  for (let i = 0; i < count; i++) codes[i] = table[scaledBits[i] >>> TABLE_SHIFT];
}

function largestMagnitude(values: Float32Array): number {
  // Without their signs, floats order as their bits do, with NaN on top.
  const bits = new Int32Array(values.buffer, values.byteOffset, values.length);
  let largest = 0;
  let at = 0;
  for (let i = 0; i < bits.length; i++) {
    const magnitude = bits[i] & 0x7fffffff;
    if (magnitude > largest) {
      largest = magnitude;
      at = i;
    }
  }
  return Math.abs(values[at]);
}

/** Layout: the number of blocks, the codebook's length, each block's scale, the codebook, each element's code. */
export const blockwise: Compressor = {
  compress(values) {
    codeTable ??= tabulateCodes();
    const blocks = Math.ceil(values.length / BLOCK);
    const codebookOffset = SCALES_OFFSET + blocks * 4;
    const buffer = new Uint8Array(codebookOffset + CODEBOOK_BYTES + values.length);
    writeLength(buffer, 0, blocks);
    writeLength(buffer, LENGTH_BYTES, CODES);
    buffer.set(bytesOf(CODEBOOK), codebookOffset);
    const scales = new Float32Array(buffer.buffer, SCALES_OFFSET, blocks);
    const codes = buffer.subarray(codebookOffset + CODEBOOK_BYTES);
    for (let block = 0, start = 0; block < blocks; block++, start += BLOCK) {
      const source = values.subarray(start, start + BLOCK);
      scales[block] = largestMagnitude(source);
      checkFinite(scales[block]);
      quantize(source, 1 / (scales[block] || 1), codeTable, codes.subarray(start));
    }
    return buffer;
  },

  expand(buffer, shape) {
    const blocks = Math.ceil(elementCount(shape) / BLOCK);
    const declared = readLength(buffer, 0);
    if (declared !== blocks) throw invalidArgument(`the shape needs ${blocks} blocks, got ${declared}`);
    checkCodebookLength(readLength(buffer, LENGTH_BYTES));
    const codebookOffset = SCALES_OFFSET + blocks * 4;
    const values = new Float32Array(checkBufferLength(buffer, shape, 1, codebookOffset + CODEBOOK_BYTES));
    const scales = readFloats(buffer, SCALES_OFFSET, blocks);
    const codebook = readFloats(buffer, codebookOffset, CODES);
    const codes = buffer.subarray(codebookOffset + CODEBOOK_BYTES);
    for (let block = 0, start = 0; block < blocks; block++, start += BLOCK) {
      lookUp(codes.subarray(start, start + BLOCK), codebook, scales[block], values.subarray(start));
    }
    return values;
  },
};
