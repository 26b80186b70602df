type Numbers = Uint8Array | Int32Array | Uint32Array | Float64Array;

/** The array itself if it has room for `length` elements, or else a larger copy. */
export function withRoom<T extends Numbers>(array: T, length: number): T {
  if (length <= array.length) return array;
  const larger = new (array.constructor as new (length: number) => T)(Math.max(length, 2 * array.length));
  larger.set(array);
  return larger;
}

/** The bits of an index into a hash table that `count` entries fill by half at most. */
export function tableBits(count: number): number {
  return 32 - Math.clz32(2 * Math.max(count, 8) - 1);
}

/** Mixes two integers into the high bits of one. */
export function hashPair(first: number, second: number): number {
  return Math.imul(Math.imul(first, 0x2c1b3c6d) + second, 0x9e3779b1);
}

/** How many of the sorted numbers are at most `value`. */
export function countUpTo(sorted: readonly number[], value: number): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}
