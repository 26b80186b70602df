import { checkLimit, invalidArgument, PollenError, throwIfAborted } from "@pollen-ml/core";
import { msgpack } from "@pollen-ml/tensor-serialization/hivemind";
import { clockSkew, clockSkewError, HIVEMIND_SKEW_SECONDS, unavailable } from "../errors.js";
import { checkPositive } from "../limits.js";
import { abortable } from "../rpc/cancellation.js";
import { Contacts } from "./contacts.js";
import { sizeOf } from "./holdings.js";
import { compareDistance, type DhtId, dhtId } from "./ids.js";
import { type Candidate, type LookupResult, lookUp } from "./lookup.js";
import { peerOwnership, peerSubkey, rsaOwnership } from "./ownership.js";
import type { FindResult } from "./protocol.js";
import { type CheckedRecord, RecordSet } from "./record-set.js";
import { type DhtRecord, fromFindResult, isPlain, isSameFind, PLAIN } from "./records.js";
import { repairs } from "./replication.js";
import type { Contact } from "./routing-table.js";
import { DhtServicer } from "./servicer.js";
import { MAX_KEY_BYTES, Storage } from "./storage.js";
import type { DhtEntry, DhtNodeOptions, DhtValue, GetOptions, StoreOptions } from "./types.js";
import { Validators } from "./validators.js";

const QUIET_CONTACT_SECONDS = 60;
const SURVEY_SECONDS = 1;
/** The smallest step that Unix seconds in a double can be relied on to take. */
const TICK_SECONDS = 1e-6;

/** hivemind's DHT over any transport. It has no timers or sockets of its own. */
export class DhtNode {
  readonly peerId: string;
  /** Hand it the requests of other nodes. */
  readonly servicer: DhtServicer;
  readonly #nodeId: DhtId;
  readonly #replicas: number;
  readonly #bucketSize: number;
  readonly #clientMode: boolean;
  readonly #canOwn: boolean;
  readonly #now: () => number;
  readonly #maxSkew: number;
  readonly #contacts: Contacts;
  readonly #storage: Storage;
  readonly #validators: Validators;
  #lastWriteTime = 0;
  #closed = false;
  #surveyedAt = -Infinity;

  constructor(options: DhtNodeOptions) {
    const { peerId, transport, replicas = 12, bucketSize = 20, clientMode = false } = options;
    const {
      maxStorageBytes = 128 * 2 ** 20,
      maxBytesPerPeer = 32 * 2 ** 20,
      now = () => Date.now() / 1000,
    } = options;
    checkPositive({ replicas, bucketSize, maxStorageBytes, maxBytesPerPeer });
    this.peerId = peerId;
    this.#nodeId = dhtId(peerId);
    this.#replicas = replicas;
    this.#bucketSize = bucketSize;
    this.#clientMode = clientMode;
    this.#canOwn = options.privateKey !== undefined;
    this.#now = now;
    this.#maxSkew = options.maxSkewSeconds ?? HIVEMIND_SKEW_SECONDS;
    this.#storage = new Storage({ maxStorageBytes, maxBytesPerPeer });
    this.#validators = new Validators([
      peerOwnership(options.privateKey),
      rsaOwnership(options.rsaKey),
      ...(options.validators ?? []),
    ]);
    const repair = (contact: Contact) => this.#repair(contact);
    const identity = { peerId, nodeId: this.#nodeId, clientMode };
    this.#contacts = new Contacts({
      ...identity,
      bucketSize,
      transport,
      now,
      onJoin: repair,
      onLeave: repair,
    });
    this.servicer = new DhtServicer(this.#contacts, this.#storage, this.#validators, bucketSize, now);
  }

  /** The peer ids in the routing table. */
  get contacts(): string[] {
    return this.#contacts.table.contacts.map((contact) => contact.peerId);
  }

  /** What this node holds, as `maxStorageBytes` counts it. */
  get storedBytes(): number {
    return this.#storage.bytes;
  }

  /**
   * Introduces this node to the given peers and then to its neighbours. Resolves to whether any answered.
   * Throws a `JoinError` if the clocks of all that answered are too far from this one.
   */
  async bootstrap(peerIds: readonly string[], { signal }: { signal?: AbortSignal } = {}): Promise<boolean> {
    const skews: number[] = [];
    const greet = async (peerId: string) => {
      const before = this.#now();
      const response = await this.#contacts.ping(peerId);
      const skew = response?.dhtTime
        ? clockSkew(response.dhtTime, before, this.#now(), this.#maxSkew)
        : undefined;
      if (skew !== undefined) skews.push(skew);
      if (!response || skew !== undefined) throw unavailable(`${peerId} is no use as a first contact`);
    };
    const greeting = Promise.any(peerIds.map(greet)).then(
      () => true,
      () => false,
    );
    const joined = await abortable(greeting, signal);
    if (!joined && skews.length > 0) throw clockSkewError(skews[0], this.#maxSkew);
    if (joined) await this.#lookUp(this.#nodeId, signal);
    return joined;
  }

  /** Resolves to whether the peer answered. If so, each is now a contact of the other, where there is room. */
  async ping(peerId: string): Promise<boolean> {
    return (await this.#contacts.ping(peerId)) !== undefined;
  }

  /** Call every second or so: it frees expired records, retries silent peers and checks on a quiet contact. */
  async maintain(): Promise<void> {
    const now = this.#now();
    this.#storage.sweep(now);
    const due = this.#contacts.table.dueForPing(now, now - QUIET_CONTACT_SECONDS);
    await Promise.all(due.map((peerId) => this.#contacts.ping(peerId)));
  }

  /** Resolves to whether a replica took it. They refuse it if they hold a later record or are full. */
  async store(key: unknown, value: unknown, options: StoreOptions): Promise<boolean> {
    const record = await this.#validators.sign({
      key: dhtId(key),
      subkey: this.#subkeyOf(options),
      value: msgpack.encode(value),
      expirationTime: this.#expiryOf(options),
    });
    checkLimit("a DHT record", sizeOf(record), { name: "MAX_KEY_BYTES", max: MAX_KEY_BYTES, unit: "bytes" });
    if (!(await this.#validators.accepts(record))) {
      throw new PollenError(
        "PERMISSION_DENIED",
        "the record is owned by someone else, or a validator refuses it",
      );
    }
    this.#checkOpen(options.signal);
    const { table } = this.#contacts;
    if (this.#knowsEveryone()) {
      const known = table.contacts;
      const stored = await this.#replicate(record, known, options.signal);
      // A holder that has just gone is replaced by the next nearest, which takes a look-up.
      if (known.every(({ peerId }) => !table.isSilent(peerId))) return stored;
    }
    // A find returns all that a key holds. The id beside it has the same nearest nodes, and holds nothing.
    const beside = record.key.map((byte, index, { length }) => (index === length - 1 ? byte ^ 1 : byte));
    const { nearest } = await this.#lookUp(beside, options.signal);
    return this.#replicate(record, nearest, options.signal);
  }

  /** The key's plain value. For a key that holds subkeys, use `getEntries`. */
  async get(key: unknown, options: GetOptions = {}): Promise<DhtValue | undefined> {
    const [entry] = this.#decode((await this.#collect(dhtId(key), options)).filter(isPlain));
    return entry && { value: entry.value, expirationTime: entry.expirationTime };
  }

  /** The key's unexpired subkeys. */
  async getEntries(key: unknown, options: GetOptions = {}): Promise<DhtEntry[]> {
    return this.#decode((await this.#collect(dhtId(key), options)).filter((record) => !isPlain(record)));
  }

  /** The other nodes nearest to a key, and what it took to find them. */
  findNearest(key: unknown, { signal }: { signal?: AbortSignal } = {}): Promise<LookupResult> {
    return this.#lookUp(dhtId(key), signal);
  }

  /** Makes reads and writes fail, where they would otherwise see only this node's share. */
  protected close(): void {
    this.#closed = true;
  }

  /**
   * A look-up that ends on fewer nodes than fill a bucket has met them all, and the table has room for each.
   * In a network that small a new node introduces itself to all but clients, so another look-up would find no more.
   */
  #knowsEveryone(): boolean {
    const recent = Math.abs(this.#now() - this.#surveyedAt) < SURVEY_SECONDS;
    return recent && !this.#clientMode && this.#contacts.table.size < this.#bucketSize;
  }

  async #replicate(record: DhtRecord, nearest: readonly Candidate[], signal?: AbortSignal): Promise<boolean> {
    const self = this.#clientMode ? [] : [{ peerId: this.peerId, nodeId: this.#nodeId }];
    const holders = [...nearest, ...self].sort((a, b) => compareDistance(record.key, a.nodeId, b.nodeId));
    const storing = holders
      .slice(0, this.#replicas)
      .map(({ peerId }) =>
        peerId === this.peerId
          ? this.#storage.put(this.#validators.withOwner(record), peerId, this.#now())
          : this.#contacts.store(peerId, record),
      );
    return (await abortable(Promise.all(storing), signal)).includes(true);
  }

  #checkOpen(signal: AbortSignal | undefined): void {
    throwIfAborted(signal);
    if (this.#closed) throw unavailable("the DHT node has stopped");
  }

  #subkeyOf({ subkey, owned }: StoreOptions): Uint8Array {
    if (!owned) return subkey === undefined ? PLAIN : msgpack.encode(subkey);
    if (subkey !== undefined)
      throw invalidArgument("an owned record has its own subkey; give owned or subkey");
    if (!this.#canOwn)
      throw new PollenError("FAILED_PRECONDITION", "owned records need the peer's privateKey");
    return msgpack.encode(peerSubkey(this.peerId));
  }

  #expiryOf({ ttlSeconds, expirationTime }: StoreOptions): number {
    if ((ttlSeconds === undefined) === (expirationTime === undefined)) {
      throw invalidArgument("give either ttlSeconds or expirationTime");
    }
    // Of two writes within one tick of the clock, the second must still expire later.
    this.#lastWriteTime = Math.max(this.#now(), this.#lastWriteTime + TICK_SECONDS);
    const expiry = expirationTime ?? this.#lastWriteTime + (ttlSeconds as number);
    if (!Number.isFinite(expiry)) throw invalidArgument(`a record cannot expire at ${expiry}`);
    return expiry;
  }

  async #lookUp(
    target: DhtId,
    signal: AbortSignal | undefined,
    onResult?: (result: FindResult) => Promise<void>,
    isDone = () => false,
  ): Promise<LookupResult> {
    this.#checkOpen(signal);
    const contacts = this.#contacts;
    const ask = async (peerId: string, referrer?: string) => {
      const result = await contacts.find(peerId, target, referrer);
      if (onResult && result.type) await onResult(result);
      return contacts.referrals(result);
    };
    // All contacts, so that the look-up can fall back on far ones if the near ones are gone.
    const seeds = contacts.table.contacts;
    const search = lookUp({
      target,
      seeds,
      width: Math.max(this.#bucketSize, this.#replicas),
      ask,
      isDone: () => signal?.aborted || isDone(),
    });
    const result = await abortable(search, signal);
    this.#checkOpen(signal);
    if (!isDone() && result.nearest.length < this.#bucketSize) this.#surveyedAt = this.#now();
    if (this.#clientMode && result.nearest.length === 0) throw unavailable("no DHT node answers");
    return result;
  }

  async #collect(key: DhtId, { latest = true, signal }: GetOptions): Promise<CheckedRecord[]> {
    const found = new RecordSet();
    for (const record of this.#storage.get(key, this.#now())) found.add(record);
    const isDone = () => !latest && !found.isEmpty;
    // One result at a time, so that a signature which all the replicas hold is verified once.
    let merging = Promise.resolve();
    const merged: FindResult[] = [];
    const merge = async (result: FindResult) => {
      if (merged.some((other) => isSameFind(other, result))) return;
      merged.push(result);
      for (const claimed of fromFindResult(key, result)) {
        const record = this.#validators.withOwner(claimed);
        if (!(record.expirationTime > this.#now() && found.displacedBy(record))) continue;
        if (await this.#validators.accepts(record)) found.add(record);
      }
    };
    const onResult = (result: FindResult) => {
      merging = merging.then(() => merge(result)).catch(() => {});
      return merging;
    };
    this.#checkOpen(signal);
    if (!isDone()) await this.#lookUp(key, signal, onResult, isDone);
    return found.records.filter((record) => record.expirationTime > this.#now());
  }

  /** Anyone can store bytes that are not msgpack. Such a record must not hide the ones beside it. */
  #decode(records: CheckedRecord[]): DhtEntry[] {
    return records.flatMap((record) => {
      try {
        // Copied, so that a caller who changes a value's bytes does not change what this node holds.
        const value = msgpack.decode(new Uint8Array(this.#validators.strip(record)));
        const { expirationTime, owner } = record;
        return { subkey: msgpack.decode(new Uint8Array(record.subkey)), value, expirationTime, owner };
      } catch {
        return [];
      }
    });
  }

  #repair(changed: Contact): void {
    if (this.#storage.bytes === 0) return;
    const { contacts } = this.#contacts.table;
    const held = this.#storage.groups(this.#now());
    for (const { to, records } of repairs(
      { ownId: this.#nodeId, contacts, replicas: this.#replicas, held },
      changed,
    )) {
      for (const record of records) void this.#contacts.store(to, record);
    }
  }
}
