import { invalidArgument } from "@pollen-ml/core";
import { bytesOf, dataViewOf, elementsOf } from "./bytes.js";
import type { Shape } from "./tensor.js";
import { encodeTexts } from "./utf8.js";

// The data of `.npy` files that cannot be viewed as it is.

const MAX_CODE_POINT = 0x10ffff;
/** Rows that are transposed together, so that each cache line of the source is read once. */
const BAND = 16;

export function swapBytes(bytes: Uint8Array, width: number): Uint8Array {
  if (width === 1) return bytes;
  const view = dataViewOf(bytes);
  if (width === 2)
    return bytesOf(new Uint16Array(bytes.length / 2).map((_, index) => view.getUint16(2 * index)));
  const words = new Int32Array(bytes.length / 4);
  // The two words of a 64-bit element change places too.
  const flip = width / 4 - 1;
  for (let i = 0; i < words.length; i++) words[i ^ flip] = view.getInt32(4 * i);
  return bytesOf(words);
}

export function toRowMajor(bytes: Uint8Array, shape: Shape, itemBytes: number): Uint8Array {
  if (shape.length < 2 || bytes.length === 0) return bytes;
  const source = itemBytes % 4 === 0 ? elementsOf("INT32", bytes) : bytes;
  const target = source instanceof Int32Array ? new Int32Array(source.length) : new Uint8Array(source.length);
  const units = itemBytes / source.BYTES_PER_ELEMENT;
  const [rows] = shape;
  const rowLength = source.length / rows;
  for (let first = 0; first < rows; first += BAND) {
    const count = Math.min(BAND, rows - first);
    for (let column = 0; column * units < rowLength; column++) {
      const from = (column * rows + first) * units;
      const to = first * rowLength + placeInRow(column, shape) * units;
      for (let unit = 0; unit < units; unit++)
        for (let row = 0; row < count; row++)
          target[to + row * rowLength + unit] = source[from + row * units + unit];
    }
  }
  return bytesOf(target);
}

/** The source has the axes after the first in the opposite order. */
function placeInRow(column: number, shape: Shape): number {
  let place = 0;
  for (let axis = 1, rest = column; axis < shape.length; axis++) {
    place = place * shape[axis] + (rest % shape[axis]);
    rest = Math.floor(rest / shape[axis]);
  }
  return place;
}

/** Reads each item of `width` units, without the zeros that pad it. */
function unpadded<T>(
  units: Uint8Array | Uint32Array,
  width: number,
  read: (start: number, end: number) => T,
): T[] {
  const items: T[] = [];
  for (let start = 0; start < units.length; start += width) {
    let end = start + width;
    while (end > start && units[end - 1] === 0) end--;
    items.push(read(start, end));
  }
  return items;
}

export function byteStrings(bytes: Uint8Array, itemBytes: number): Uint8Array[] {
  const plain = bytesOf(bytes);
  return unpadded(plain, itemBytes, (start, end) => plain.subarray(start, end));
}

export function unicodeStrings(bytes: Uint8Array, itemBytes: number): Uint8Array[] {
  const codePoints = elementsOf("UINT32", bytes);
  const texts = unpadded(codePoints, itemBytes / 4, (start, end) => {
    let text = "";
    for (let i = start; i < end; i++) {
      if (codePoints[i] > MAX_CODE_POINT)
        throw invalidArgument(`the .npy file holds the invalid character ${codePoints[i]}`);
      text += String.fromCodePoint(codePoints[i]);
    }
    return text;
  });
  return encodeTexts(texts);
}
