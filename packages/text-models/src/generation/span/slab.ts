/// <reference lib="es2024.arraybuffer" />

export interface CacheShape {
  /** Two for each layer: its keys and its values. */
  readonly parts: number;
  readonly keyHeads: number;
  readonly headWidth: number;
  readonly contextLength: number;
}

/** One session's keys and values. */
export interface Tenant {
  slab: Slab | undefined;
  /** The tokens that are cached. */
  length: number;
}

/** The largest buffer that may change its size on Node 20. */
export const MAX_PART_BYTES = 2 ** 32;
const FLOAT_BYTES = 4;

export function bytesPerToken({ parts, keyHeads, headWidth }: CacheShape): number {
  return parts * keyHeads * headWidth * FLOAT_BYTES;
}

/**
 * The caches of sessions that step together, laid out as attention reads them: [row, head, capacity, width]
 * for each part. The buffers grow in place, and shrinking one returns its memory at once.
 */
export class Slab {
  /** By row. */
  readonly tenants: Tenant[] = [];
  /** The tokens that each row has room for. */
  capacity = 0;
  /** Made anew whenever the size changes. */
  parts: readonly Float32Array<ArrayBuffer>[];
  readonly #shape: CacheShape;

  /** `maxPartBytes` only reserves addresses. */
  constructor(shape: CacheShape, maxPartBytes: number) {
    this.#shape = shape;
    const create = () => new Float32Array(new ArrayBuffer(0, { maxByteLength: maxPartBytes }));
    this.parts = Array.from({ length: shape.parts }, create);
  }

  get tokenSlots(): number {
    return this.tenants.length * this.capacity;
  }

  /** It must be at least every tenant's length. */
  setCapacity(capacity: number): void {
    const { keyHeads, headWidth } = this.#shape;
    const before = this.capacity;
    const grows = capacity > before;
    const heads = this.tenants.length * keyHeads;
    this.capacity = capacity;
    if (grows) this.#resize();
    for (const part of this.parts) {
      // In the order in which no head overwrites one that has yet to move.
      for (let moved = 0; moved < heads; moved++) {
        const head = grows ? heads - 1 - moved : moved;
        const start = head * before * headWidth;
        const { length } = this.tenants[Math.floor(head / keyHeads)];
        part.copyWithin(head * capacity * headWidth, start, start + length * headWidth);
      }
    }
    if (!grows) this.#resize();
  }

  /** Gives a tenant a row, and moves its cache there from any other slab. */
  admit(tenant: Tenant): void {
    const row = this.tenants.push(tenant) - 1;
    this.#resize();
    if (tenant.slab) this.#copy(tenant.slab, tenant, row);
    tenant.slab?.remove(tenant);
    tenant.slab = this;
  }

  /** The last row fills the gap. */
  remove(tenant: Tenant): void {
    const row = this.tenants.indexOf(tenant);
    const last = this.tenants.at(-1) as Tenant;
    if (last !== tenant) this.#copy(this, last, row);
    this.tenants[row] = last;
    this.tenants.pop();
    tenant.slab = undefined;
    this.#resize();
  }

  #offset(row: number, head: number): number {
    return (row * this.#shape.keyHeads + head) * this.capacity * this.#shape.headWidth;
  }

  #copy(source: Slab, tenant: Tenant, row: number): void {
    const { keyHeads, headWidth } = this.#shape;
    const sourceRow = source.tenants.indexOf(tenant);
    for (const [number, part] of this.parts.entries()) {
      for (let head = 0; head < keyHeads; head++) {
        const start = source.#offset(sourceRow, head);
        part.set(
          source.parts[number].subarray(start, start + tenant.length * headWidth),
          this.#offset(row, head),
        );
      }
    }
  }

  #resize(): void {
    const length = this.#offset(this.tenants.length, 0);
    this.parts = this.parts.map(({ buffer }) => {
      buffer.resize(length * FLOAT_BYTES);
      return new Float32Array(buffer, 0, length);
    });
  }
}
