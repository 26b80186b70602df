import { type DhtId, mapKey } from "./ids.js";
import { type CheckedRecord, RecordSet } from "./record-set.js";
import type { DhtRecord } from "./records.js";

export interface StorageLimits {
  /** What this node holds in all. Default 128 MiB. */
  readonly maxStorageBytes: number;
  /** What it holds from any one peer. Default 32 MiB. */
  readonly maxBytesPerPeer: number;
}

/** A key's records must fit one of hivemind's unary replies. */
export const MAX_KEY_BYTES = 3 * 2 ** 20;
const RECORD_OVERHEAD_BYTES = 512;

export function sizeOf(record: DhtRecord): number {
  return record.subkey.length + record.value.length + RECORD_OVERHEAD_BYTES;
}

interface StoredRecord extends CheckedRecord {
  readonly sender: string;
}

interface Slot {
  readonly set: RecordSet<StoredRecord>;
  bytes: number;
  /** No record here expires before this. */
  earliestExpiry: number;
}

/** The records that this node holds. When it is full it refuses new ones, and never evicts one that is live. */
export class Storage {
  readonly #limits: StorageLimits;
  readonly #slots = new Map<string, Slot>();
  readonly #bytesBySender = new Map<string, number>();
  #bytes = 0;
  #earliestExpiry = Infinity;

  constructor(limits: StorageLimits) {
    this.#limits = limits;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get(key: DhtId, now: number): CheckedRecord[] {
    return this.#liveSlot(mapKey(key), now)?.set.records ?? [];
  }

  /** The live records of each key. */
  *groups(now: number): Iterable<CheckedRecord[]> {
    this.sweep(now);
    for (const { set } of this.#slots.values()) yield set.records;
  }

  put(record: CheckedRecord, sender: string, now: number): boolean {
    const { expirationTime } = record;
    if (!(expirationTime > now)) return false;
    const name = mapKey(record.key);
    const slot = this.#liveSlot(name, now) ?? { set: new RecordSet(), bytes: 0, earliestExpiry: Infinity };
    const displaced = slot.set.displacedBy(record);
    if (!displaced) return isSame(slot.set.rivalOf(record), record);

    const growth = (others: StoredRecord[]) =>
      others.reduce((sum, other) => sum - sizeOf(other), sizeOf(record));
    const fromSender = displaced.filter((other) => other.sender === sender);
    if (
      slot.bytes + growth(displaced) > MAX_KEY_BYTES ||
      this.#bytes + growth(displaced) > this.#limits.maxStorageBytes ||
      (this.#bytesBySender.get(sender) ?? 0) + growth(fromSender) > this.#limits.maxBytesPerPeer
    ) {
      return false;
    }
    // Copied, because a view would keep the whole network buffer alive.
    const [key, subkey, value] = [record.key, record.subkey, record.value].map(
      (bytes) => new Uint8Array(bytes),
    );
    const stored = { key, subkey, value, expirationTime, owner: record.owner, sender };
    for (const other of displaced) this.#count(slot, other, -1);
    slot.set.add(stored);
    this.#count(slot, stored, 1);
    slot.earliestExpiry = Math.min(slot.earliestExpiry, expirationTime);
    this.#earliestExpiry = Math.min(this.#earliestExpiry, expirationTime);
    this.#slots.set(name, slot);
    return true;
  }

  /** Frees what has expired. */
  sweep(now: number): void {
    if (this.#earliestExpiry > now) return;
    this.#earliestExpiry = Infinity;
    for (const name of this.#slots.keys()) {
      this.#earliestExpiry = Math.min(
        this.#earliestExpiry,
        this.#liveSlot(name, now)?.earliestExpiry ?? Infinity,
      );
    }
  }

  #liveSlot(name: string, now: number): Slot | undefined {
    const slot = this.#slots.get(name);
    if (!slot || slot.earliestExpiry > now) return slot;
    slot.earliestExpiry = Infinity;
    for (const record of slot.set.records) {
      if (record.expirationTime > now)
        slot.earliestExpiry = Math.min(slot.earliestExpiry, record.expirationTime);
      else {
        slot.set.delete(record);
        this.#count(slot, record, -1);
      }
    }
    if (!slot.set.isEmpty) return slot;
    this.#slots.delete(name);
    return undefined;
  }

  #count(slot: Slot, record: StoredRecord, sign: 1 | -1): void {
    const bytes = sign * sizeOf(record);
    slot.bytes += bytes;
    this.#bytes += bytes;
    const total = (this.#bytesBySender.get(record.sender) ?? 0) + bytes;
    if (total > 0) this.#bytesBySender.set(record.sender, total);
    else this.#bytesBySender.delete(record.sender);
  }
}

/** A record that another replica has already handed over counts as stored. */
function isSame(held: DhtRecord | undefined, record: DhtRecord): boolean {
  return held?.expirationTime === record.expirationTime && Buffer.compare(held.value, record.value) === 0;
}
