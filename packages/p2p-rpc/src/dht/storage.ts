import { growth, Holdings, type StoredRecord, sizeOf } from "./holdings.js";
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

interface Slot {
  readonly set: RecordSet<StoredRecord>;
  bytes: number;
  /** No record here expires before this. */
  earliestExpiry: number;
  /** Kept once the key has been full, which few ever are. */
  holdings?: Holdings;
}

/**
 * The records that this node holds. When it is full, or a key is, a sender that is within its even share
 * displaces those that are over theirs. So a few writers cannot shut out the rest.
 */
export class Storage {
  readonly #maxBytesPerPeer: number;
  readonly #slots = new Map<string, Slot>();
  readonly #holdings: Holdings;
  #earliestExpiry = Infinity;

  constructor({ maxStorageBytes, maxBytesPerPeer }: StorageLimits) {
    this.#maxBytesPerPeer = maxBytesPerPeer;
    this.#holdings = new Holdings(maxStorageBytes);
  }

  get bytes(): number {
    return this.#holdings.bytes;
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
    const slot: Slot = this.#liveSlot(name, now) ?? {
      set: new RecordSet(),
      bytes: 0,
      earliestExpiry: Infinity,
    };
    const displaced = slot.set.displacedBy(record);
    if (!displaced) return isSame(slot.set.rivalOf(record), record);

    // Copied, because a view would keep the whole network buffer alive.
    const [key, subkey, value] = [record.key, record.subkey, record.value].map(
      (bytes) => new Uint8Array(bytes),
    );
    const stored = { key, subkey, value, expirationTime, owner: record.owner, sender };
    if (slot.bytes + growth(stored, displaced) > MAX_KEY_BYTES)
      slot.holdings ??= new Holdings(MAX_KEY_BYTES, slot.set.records);
    const spaces = slot.holdings ? [slot.holdings, this.#holdings] : [this.#holdings];
    if (this.#holdings.heldWith(stored, displaced) > this.#maxBytesPerPeer) return false;
    if (!spaces.every((space) => space.admits(stored, displaced))) return false;

    for (const other of displaced) this.#drop(other);
    slot.set.add(stored);
    slot.bytes += sizeOf(stored);
    for (const space of spaces) space.add(stored);
    slot.earliestExpiry = Math.min(slot.earliestExpiry, expirationTime);
    this.#earliestExpiry = Math.min(this.#earliestExpiry, expirationTime);
    this.#slots.set(name, slot);
    for (const space of spaces) for (const other of space.surplus()) this.#drop(other);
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
      else this.#drop(record);
    }
    return this.#slots.get(name);
  }

  #drop(record: StoredRecord): void {
    const name = mapKey(record.key);
    const slot = this.#slots.get(name) as Slot;
    slot.set.delete(record);
    slot.bytes -= sizeOf(record);
    slot.holdings?.delete(record);
    this.#holdings.delete(record);
    if (slot.set.isEmpty) this.#slots.delete(name);
  }
}

/** A record that another replica has already handed over counts as stored. */
function isSame(held: DhtRecord | undefined, record: DhtRecord): boolean {
  return held?.expirationTime === record.expirationTime && Buffer.compare(held.value, record.value) === 0;
}
