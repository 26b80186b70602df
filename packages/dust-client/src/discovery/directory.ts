import type { ModelInfo } from "@pollen-ml/model-runtime";
import type { DhtNode } from "@pollen-ml/p2p-rpc";
import { AnnouncementFields, CATALOGUE_KEY, OFFER_TTL_SECONDS, readOffer, replicasKey } from "./offers.js";

/** One model, by content, and the other peers that serve it. */
export interface Listing {
  readonly id: string;
  readonly info: ModelInfo;
  /** Each with the Unix time at which its offer lapses. */
  readonly peers: Map<string, number>;
}

export interface DirectoryOptions {
  readonly onChange?: () => void;
  /** Unix seconds. A simulation brings its own clock. */
  readonly now?: () => number;
}

const MAX_MODELS = 1024;

/**
 * Who serves what. Connected peers say so themselves, at once; the DHT covers the rest. It has no timers
 * or sockets of its own.
 */
export class Directory {
  readonly listings = new Map<string, Listing>();
  readonly #dht: DhtNode;
  readonly #onChange: () => void;
  readonly #now: () => number;
  /** When each connected peer issued its announcement, which overrides what the DHT says of it. */
  readonly #heard = new Map<string, number>();

  constructor(dht: DhtNode, { onChange = () => {}, now = () => Date.now() / 1000 }: DirectoryOptions = {}) {
    this.#dht = dht;
    this.#onChange = onChange;
    this.#now = now;
  }

  /** Finds new models and drops those that are gone. The replicas of the others are read only by `lookUp`. */
  async refresh(signal?: AbortSignal): Promise<void> {
    const entries = await this.#dht.getEntries(CATALOGUE_KEY, { signal });
    const listed = new Set(entries.slice(0, MAX_MODELS).map(({ subkey }) => String(subkey)));
    const added = [...listed].filter((id) => !this.listings.has(id));
    const missing = [...this.listings.keys()].filter((id) => !listed.has(id));
    await Promise.all([...added, ...missing].map((id) => this.#read(id, signal)));
    this.#changed();
  }

  /** Reads a model's replicas again. */
  async lookUp(id: string, signal?: AbortSignal): Promise<void> {
    await this.#read(id, signal);
    this.#changed();
  }

  /** Keeps a model's replicas current. It takes the first holder's word, where `lookUp` downloads all twelve. */
  async follow(id: string, signal?: AbortSignal): Promise<void> {
    await this.#read(id, signal, false);
    this.#changed();
  }

  /** Takes in what a connected peer says of itself. */
  hear(peerId: string, announcement: unknown): void {
    const { data } = AnnouncementFields.safeParse(announcement);
    if (!data || data.issuedAt <= (this.#heard.get(peerId) ?? -1)) return;
    this.#heard.set(peerId, data.issuedAt);
    for (const { peers } of this.listings.values()) peers.delete(peerId);
    for (const value of data.offers) this.#add(readOffer(value), peerId, Infinity);
    this.#changed();
  }

  /** The peer is no longer connected, so its offers lapse unless the DHT renews them. */
  lose(peerId: string): void {
    if (!this.#heard.delete(peerId)) return;
    for (const { peers } of this.listings.values()) {
      if (peers.has(peerId)) peers.set(peerId, this.#now() + OFFER_TTL_SECONDS);
    }
  }

  async #read(id: string, signal?: AbortSignal, latest = true): Promise<void> {
    const entries = await this.#dht.getEntries(replicasKey(id), { signal, latest });
    const now = this.#now();
    for (const { owner, value, expirationTime } of entries) {
      if (!owner || owner === this.#dht.peerId || this.#heard.has(owner) || owner.startsWith("ssh-"))
        continue;
      const offer = readOffer(value);
      if (offer?.id === id) this.#add(offer, owner, Math.min(expirationTime, now + OFFER_TTL_SECONDS));
      else this.listings.get(id)?.peers.delete(owner);
    }
    const peers = this.listings.get(id)?.peers;
    for (const [peerId, lapsesAt] of peers ?? []) if (lapsesAt < now) peers?.delete(peerId);
  }

  #add(offer: Pick<Listing, "id" | "info"> | undefined, peerId: string, lapsesAt: number): void {
    if (!offer) return;
    if (!this.listings.has(offer.id) && this.listings.size < MAX_MODELS)
      this.listings.set(offer.id, { ...offer, peers: new Map() });
    this.listings.get(offer.id)?.peers.set(peerId, lapsesAt);
  }

  #changed(): void {
    for (const { id, peers } of this.listings.values()) if (peers.size === 0) this.listings.delete(id);
    this.#onChange();
  }
}
