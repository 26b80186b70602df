import { ARRAY_TYPES, type DataOf, type FixedDType } from "./dtype.js";

/** The memory of a typed array, not copied. */
export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

export function dataViewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** Little-endian bytes as elements: a view where alignment allows, otherwise one copy. */
export function elementsOf<D extends FixedDType>(dtype: D, bytes: Uint8Array): DataOf[D] {
  const ArrayType = ARRAY_TYPES[dtype];
  const size = ArrayType.BYTES_PER_ELEMENT;
  // Not `slice`, which on a Node.js Buffer makes no copy.
  const aligned = bytes.byteOffset % size === 0 ? bytes : new Uint8Array(bytes);
  return new ArrayType(aligned.buffer, aligned.byteOffset, aligned.byteLength / size);
}
