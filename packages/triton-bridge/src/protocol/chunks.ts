/** The largest element size. A tensor at a multiple of it can be viewed in place. */
export const ALIGNMENT = 8;

/** Below this size, one copy costs less than several writes. */
export const JOIN_BELOW_BYTES = 16_384;

/** A declared length is trusted with memory once this share of it has come. */
const TRUSTED_SHARE = 1 / 16;

/**
 * Joins the chunks of a message. Where its length is known they are copied as they come: chunks that are
 * kept outlive V8's cheap collections, and then only a full one frees them.
 */
export class Joiner {
  length = 0;
  readonly #declared: number;
  readonly #padding: number;
  #chunks: Buffer[] = [];
  #whole: Buffer | undefined;

  /** `declared` is NaN when unknown. The byte at `alignedAt` is aligned, so tensors there need no second copy. */
  constructor(declared: number, alignedAt: number) {
    this.#declared = declared;
    this.#padding = -alignedAt & (ALIGNMENT - 1);
  }

  add(chunk: Buffer): void {
    if (!this.#whole && this.length > this.#declared * TRUSTED_SHARE) this.#gather(this.#declared);
    if (this.#whole) this.#whole.set(chunk, this.length);
    else this.#chunks.push(chunk);
    this.length += chunk.length;
  }

  join(): Buffer {
    if (this.#chunks.length === 1) return this.#chunks[0];
    return (this.#whole ?? this.#gather(this.length)).subarray(0, this.length);
  }

  #gather(length: number): Buffer {
    const whole = Buffer.allocUnsafe(this.#padding + length).subarray(this.#padding);
    let offset = 0;
    for (const chunk of this.#chunks.splice(0)) offset += chunk.copy(whole, offset);
    this.#whole = whole;
    return whole;
  }
}
