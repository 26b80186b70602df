import { invalidArgument } from "@pollen-ml/core";
import { bytesOf, dataViewOf, elementsOf } from "./bytes.js";
import { ARRAY_TYPES, type DataOf, type DType, type FixedDType, isDType } from "./dtype.js";
import { elementCount, formatShape, type Shape, Tensor } from "./tensor.js";

const PREFIX_BYTES = 4;

/** KServe's raw encoding. A view of the tensor's memory, except for BYTES, whose elements get a length prefix. */
export function toRaw({ data }: Tensor): Uint8Array {
  return Array.isArray(data) ? joinPrefixed(data) : bytesOf(data);
}

/** Reads KServe's raw encoding. The tensor views `bytes` where alignment allows, and otherwise copies once. */
export function fromRaw<D extends DType>(dtype: D, shape: Shape, bytes: Uint8Array): Tensor<D> {
  if (!isDType(dtype)) throw invalidArgument(`unknown dtype '${dtype}'`);
  if (dtype === "BYTES") return new Tensor(dtype, shape, splitPrefixed(shape, bytes) as DataOf[D]);

  const expected = elementCount(shape) * ARRAY_TYPES[dtype as FixedDType].BYTES_PER_ELEMENT;
  if (bytes.length !== expected) {
    throw invalidArgument(
      `${dtype} of shape ${formatShape(shape)} needs ${expected} bytes, got ${bytes.length}`,
    );
  }
  return new Tensor(dtype, shape, elementsOf(dtype as FixedDType, bytes) as DataOf[D]);
}

function joinPrefixed(elements: readonly Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(elements.reduce((sum, element) => sum + PREFIX_BYTES + element.length, 0));
  const view = dataViewOf(bytes);
  let offset = 0;
  for (const element of elements) {
    view.setUint32(offset, element.length, true);
    bytes.set(element, offset + PREFIX_BYTES);
    offset += PREFIX_BYTES + element.length;
  }
  return bytes;
}

function splitPrefixed(shape: Shape, bytes: Uint8Array): Uint8Array[] {
  const count = elementCount(shape);
  const refuse = (problem: string) => invalidArgument(`BYTES of shape ${formatShape(shape)} ${problem}`);
  if (bytes.length < count * PREFIX_BYTES) {
    throw refuse(`needs at least ${count * PREFIX_BYTES} bytes, got ${bytes.length}`);
  }
  const view = dataViewOf(bytes);
  const elements: Uint8Array[] = [];
  let offset = 0;
  while (elements.length < count) {
    const start = offset + PREFIX_BYTES;
    if (start > bytes.length) throw refuse(`needs ${count} elements, got ${elements.length}`);
    const length = view.getUint32(offset, true);
    offset = start + length;
    if (offset > bytes.length) {
      throw refuse(`needs ${length} bytes for element ${elements.length}, got ${bytes.length - start}`);
    }
    elements.push(new Uint8Array(bytes.buffer, bytes.byteOffset + start, length));
  }
  if (offset < bytes.length)
    throw refuse(`needs ${offset} bytes for its ${count} elements, got ${bytes.length}`);
  return elements;
}
