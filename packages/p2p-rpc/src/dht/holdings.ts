import type { CheckedRecord } from "./record-set.js";
import type { DhtRecord } from "./records.js";

const RECORD_OVERHEAD_BYTES = 512;

export function sizeOf(record: DhtRecord): number {
  return record.subkey.length + record.value.length + RECORD_OVERHEAD_BYTES;
}

export interface StoredRecord extends CheckedRecord {
  readonly sender: string;
}

/** Who fills a space. Each sender is owed an even share of it, and may use what the others leave free. */
export class Holdings {
  bytes = 0;
  readonly #capacity: number;
  readonly #senders = new Map<string, { bytes: number; readonly records: Set<StoredRecord> }>();

  constructor(capacity: number, records: readonly StoredRecord[] = []) {
    this.#capacity = capacity;
    for (const record of records) this.add(record);
  }

  /** What the record's sender would hold with it, and without the records that it displaces. */
  heldWith(record: StoredRecord, displaced: readonly StoredRecord[]): number {
    const own = displaced.filter(({ sender }) => sender === record.sender);
    return (this.#senders.get(record.sender)?.bytes ?? 0) + growth(record, own);
  }

  admits(record: StoredRecord, displaced: readonly StoredRecord[]): boolean {
    if (this.bytes + growth(record, displaced) <= this.#capacity) return true;
    const senders = this.#senders.size + (this.#senders.has(record.sender) ? 0 : 1);
    return this.heldWith(record, displaced) <= this.#capacity / senders;
  }

  add(record: StoredRecord): void {
    const held = this.#senders.get(record.sender) ?? { bytes: 0, records: new Set() };
    this.#senders.set(record.sender, held);
    held.records.add(record);
    held.bytes += sizeOf(record);
    this.bytes += sizeOf(record);
  }

  delete(record: StoredRecord): void {
    const held = this.#senders.get(record.sender);
    if (!held?.records.delete(record)) return;
    held.bytes -= sizeOf(record);
    this.bytes -= sizeOf(record);
    if (held.records.size === 0) this.#senders.delete(record.sender);
  }

  /** The oldest records of the senders that are over their share, until the rest fit. Delete each as it comes. */
  *surplus(): Iterable<StoredRecord> {
    const share = this.#capacity / this.#senders.size;
    for (const held of this.#senders.values()) {
      if (this.bytes <= this.#capacity) return;
      for (const record of held.records) {
        if (held.bytes <= share || this.bytes <= this.#capacity) break;
        yield record;
      }
    }
  }
}

export function growth(record: DhtRecord, displaced: readonly DhtRecord[]): number {
  return displaced.reduce((sum, other) => sum - sizeOf(other), sizeOf(record));
}
