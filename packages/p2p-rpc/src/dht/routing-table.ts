import { compareDistance, type DhtId, mapKey, sharedPrefixBits } from "./ids.js";
import { peerIdFromBytes, peerIdToBytes } from "./protocol.js";

export interface Contact {
  readonly peerId: string;
  readonly peerIdBytes: Uint8Array;
  readonly nodeId: DhtId;
}

interface Entry {
  readonly contact: Contact;
  readonly bucket: number;
  seenAt: number;
}

const FIRST_RETRY_SECONDS = 2;
/** Steep, since each try costs a dial and a search, and a peer that comes back makes itself known. */
const RETRY_GROWTH = 4;
/** A silent peer is forgotten after three quarters of an hour. */
const MAX_RETRIES = 5;
const MAX_SILENT_PEERS = 1024;

/** Kademlia's buckets, and the peers that have stopped answering. A full bucket keeps its older contacts. */
export class RoutingTable {
  readonly #ownId: DhtId;
  readonly #bucketSize: number;
  readonly #entries = new Map<string, Entry>();
  /** By the id's bytes, because base58 is slow and every answer to a look-up names twenty peers. */
  readonly #peerIds = new Map<string, string>();
  readonly #bucketCounts = new Map<number, number>();
  readonly #silent = new Map<string, { retries: number; retryAt: number }>();

  constructor(ownId: DhtId, bucketSize: number) {
    this.#ownId = ownId;
    this.#bucketSize = bucketSize;
  }

  get size(): number {
    return this.#entries.size;
  }

  get contacts(): Contact[] {
    return Array.from(this.#entries.values(), (entry) => entry.contact);
  }

  nearest(target: DhtId, count: number, except?: string): Contact[] {
    const others = this.contacts.filter((contact) => contact.peerId !== except);
    return others.sort((a, b) => compareDistance(target, a.nodeId, b.nodeId)).slice(0, count);
  }

  peerIdOf(bytes: Uint8Array): string {
    return this.#peerIds.get(mapKey(bytes)) ?? peerIdFromBytes(bytes);
  }

  /** Records that the peer is alive. Returns its contact if it is new to the table. */
  heardFrom(peerId: string, nodeId: DhtId, now: number): Contact | undefined {
    this.#silent.delete(peerId);
    const known = this.#entries.get(peerId);
    if (known && compareDistance(nodeId, known.contact.nodeId, nodeId) === 0) {
      known.seenAt = now;
      return undefined;
    }
    this.#remove(peerId);
    const bucket = sharedPrefixBits(this.#ownId, nodeId);
    const count = this.#bucketCounts.get(bucket) ?? 0;
    if (count >= this.#bucketSize) return undefined;
    const contact = { peerId, peerIdBytes: peerIdToBytes(peerId), nodeId: new Uint8Array(nodeId) };
    this.#bucketCounts.set(bucket, count + 1);
    this.#entries.set(peerId, { contact, bucket, seenAt: now });
    this.#peerIds.set(mapKey(contact.peerIdBytes), peerId);
    return contact;
  }

  /** Records that the peer did not answer. Returns its contact if it was in the table. */
  missed(peerId: string, now: number): Contact | undefined {
    if (!this.#silent.has(peerId)) {
      if (this.#silent.size >= MAX_SILENT_PEERS)
        this.#silent.delete(this.#silent.keys().next().value as string);
      this.#silent.set(peerId, { retries: 0, retryAt: now + FIRST_RETRY_SECONDS });
    }
    return this.#remove(peerId);
  }

  /** Look-ups pass over a silent peer, so that only the pings of `dueForPing` wait for it. */
  isSilent(peerId: string): boolean {
    return this.#silent.has(peerId);
  }

  /** The silent peers whose next try has come, and the contact that has been quiet longest, if since `quietSince`. */
  dueForPing(now: number, quietSince: number): string[] {
    const due: string[] = [];
    for (const [peerId, silence] of this.#silent) {
      if (silence.retryAt > now) continue;
      if (++silence.retries > MAX_RETRIES) this.#silent.delete(peerId);
      else due.push(peerId);
      silence.retryAt = now + FIRST_RETRY_SECONDS * RETRY_GROWTH ** silence.retries;
    }
    let quietest: Entry | undefined;
    for (const entry of this.#entries.values())
      if (entry.seenAt < (quietest?.seenAt ?? quietSince)) quietest = entry;
    return quietest ? [...due, quietest.contact.peerId] : due;
  }

  #remove(peerId: string): Contact | undefined {
    const entry = this.#entries.get(peerId);
    if (!entry) return undefined;
    this.#entries.delete(peerId);
    this.#peerIds.delete(mapKey(entry.contact.peerIdBytes));
    this.#bucketCounts.set(entry.bucket, (this.#bucketCounts.get(entry.bucket) ?? 1) - 1);
    return entry.contact;
  }
}
