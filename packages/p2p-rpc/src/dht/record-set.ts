import { mapKey } from "./ids.js";
import { type DhtRecord, isPlain, PLAIN } from "./records.js";

export interface CheckedRecord extends DhtRecord {
  /** Who alone may write it, if anyone. */
  readonly owner?: string;
}

const PLAIN_SLOT = mapKey(PLAIN);

/**
 * What one key holds: a plain value or subkeys. The later expiry wins, subkey by subkey and between the two
 * kinds, except that a plain value never displaces an owned subkey. Anyone could erase it otherwise.
 */
export class RecordSet<R extends CheckedRecord = CheckedRecord> {
  readonly #slots = new Map<string, R>();

  get records(): R[] {
    return [...this.#slots.values()];
  }

  get isEmpty(): boolean {
    return this.#slots.size === 0;
  }

  /** The record under the same subkey. */
  rivalOf(record: DhtRecord): R | undefined {
    return this.#slots.get(mapKey(record.subkey));
  }

  /** The records that `record` would replace, or `undefined` if it loses to one of them. */
  displacedBy(record: CheckedRecord): R[] | undefined {
    const rival = this.#slots.get(PLAIN_SLOT) ?? this.rivalOf(record);
    const rivals = isPlain(record) ? this.records : rival ? [rival] : [];
    const beats = (other: R) =>
      Boolean(record.owner) === Boolean(other.owner)
        ? record.expirationTime > other.expirationTime
        : !other.owner;
    return rivals.every(beats) ? rivals : undefined;
  }

  add(record: R): boolean {
    const displaced = this.displacedBy(record);
    if (!displaced) return false;
    for (const other of displaced) this.delete(other);
    this.#slots.set(mapKey(record.subkey), record);
    return true;
  }

  delete(record: R): void {
    this.#slots.delete(mapKey(record.subkey));
  }
}
