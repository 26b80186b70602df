/** The largest element size. A tensor at a multiple of it can be viewed in place. */
export const ALIGNMENT = 8;

/** Below this size, one copy costs less than several writes. */
export const JOIN_BELOW_BYTES = 16_384;

/** Joins chunks so that the byte at `offset` is aligned, and tensors there need no second copy. */
export function joinAligned(chunks: readonly Buffer[], offset: number): Buffer {
  if (chunks.length === 1) return chunks[0];
  const padding = Buffer.alloc(-offset & (ALIGNMENT - 1));
  return Buffer.concat([padding, ...chunks]).subarray(padding.length);
}
