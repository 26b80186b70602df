import type { KeyObject } from "node:crypto";
import type { PrivateKey } from "@libp2p/interface";
import type { DhtTransport } from "./protocol.js";
import type { StorageLimits } from "./storage.js";
import type { RecordValidator } from "./validators.js";

export interface DhtOptions extends Partial<StorageLimits> {
  /** Reads and writes, but holds nothing and serves nothing. Default false. */
  readonly clientMode?: boolean;
  /** Nodes that hold each record. Default 12, so that any 11 can be lost at once. */
  readonly replicas?: number;
  /** Kademlia's k: contacts in each bucket, and nodes that a look-up ends on. Default 20. */
  readonly bucketSize?: number;
  /** Run after the checks of ownership, which are always on. */
  readonly validators?: readonly RecordValidator[];
  /** Signs records whose subkey holds `rsaSubkey(rsaKey)`, as hivemind's `RSASignatureValidator` does. */
  readonly rsaKey?: KeyObject;
}

export interface DhtNodeOptions extends DhtOptions {
  readonly peerId: string;
  readonly transport: DhtTransport;
  /** The key behind `peerId`, needed to write owned records. */
  readonly privateKey?: PrivateKey;
  /** Unix seconds. A simulation brings its own clock. */
  readonly now?: () => number;
  /** How far a first contact's clock may be from this one. hivemind's 3 s by default. */
  readonly maxSkewSeconds?: number;
}

export interface StoreOptions {
  /** Give this or `expirationTime`. */
  readonly ttlSeconds?: number;
  /** Unix seconds. A record replaces another only if it expires later. */
  readonly expirationTime?: number;
  /** Stores beside the key's other subkeys. Any msgpack value but nil. */
  readonly subkey?: unknown;
  /** Stores under this peer's own subkey, signed, so that no one else can write or replace it. */
  readonly owned?: boolean;
  readonly signal?: AbortSignal;
}

export interface GetOptions {
  /** Asks all the replicas and merges their answers (default). If false, takes the first that has anything. */
  readonly latest?: boolean;
  readonly signal?: AbortSignal;
}

export interface DhtValue {
  readonly value: unknown;
  readonly expirationTime: number;
}

export interface DhtEntry extends DhtValue {
  readonly subkey: unknown;
  /** Who signed it, if it is owned: a peer id, or hivemind's `ssh-rsa …` key. */
  readonly owner?: string;
}
