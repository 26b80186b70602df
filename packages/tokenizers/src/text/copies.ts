// A typed array of more than 64 bytes gets memory from the system, which costs as much as encoding a sentence.

const ON_HEAP_LENGTH = 16;
const SLAB_LENGTH = 4096;

let slab = new Uint32Array(0);
let slabBuffer = slab.buffer;
let slabUsed = 0;

/** The first elements in an array with a buffer of its own, as a caller may transfer or read all of it. */
export function ownCopy(source: Uint32Array, length: number): Uint32Array {
  if (length > ON_HEAP_LENGTH) return source.slice(0, length);
  const copy = new Uint32Array(length);
  for (let index = 0; index < length; index++) copy[index] = source[index];
  return copy;
}

/** For arrays that never leave the package. Short ones share a buffer. */
export function innerCopy(source: Uint32Array, length: number): Uint32Array {
  if (length <= ON_HEAP_LENGTH || length > SLAB_LENGTH / 4) return ownCopy(source, length);
  if (slabUsed + length > slab.length) {
    slab = new Uint32Array(SLAB_LENGTH);
    slabBuffer = slab.buffer;
    slabUsed = 0;
  }
  const target = slab;
  const first = slabUsed;
  for (let index = 0; index < length; index++) target[first + index] = source[index];
  slabUsed += length;
  return new Uint32Array(slabBuffer, 4 * first, length);
}
