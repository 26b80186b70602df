import { checkLimit, invalidArgument, type Limit } from "@pollen-ml/core";
import type { Contacts } from "./contacts.js";
import { checkId } from "./ids.js";
import type {
  FindRequest,
  FindResponse,
  PingRequest,
  PingResponse,
  StoreRequest,
  StoreResponse,
} from "./protocol.js";
import { type DhtRecord, fromStoreRequest, toFindResult } from "./records.js";
import { MAX_KEY_BYTES, type Storage } from "./storage.js";
import type { Validators } from "./validators.js";

interface Caller {
  readonly remoteId: string;
}

const FIND_LIMIT: Limit = { name: "FIND_LIMIT", max: 1024, unit: "keys" };
/** hivemind hands a new node all of its share in one request. */
const STORE_LIMIT: Limit = { name: "STORE_LIMIT", max: 65_536, unit: "records" };
const REPLY_LIMIT: Limit = { name: "MAX_KEY_BYTES", max: MAX_KEY_BYTES, unit: "bytes" };

/** Answers other nodes: hivemind's `DHTProtocol`. */
export class DhtServicer {
  constructor(
    private readonly contacts: Contacts,
    private readonly storage: Storage,
    private readonly validators: Validators,
    private readonly bucketSize: number,
    private readonly now: () => number,
  ) {}

  async rpc_ping({ peer, validate }: PingRequest, { remoteId }: Caller): Promise<PingResponse> {
    const dhtTime = this.now();
    let available = false;
    if (validate && peer?.nodeId?.length) {
      // A joining hivemind node wants to know that it can be reached, and gives up if it cannot.
      const echoed = (await this.contacts.ping(remoteId))?.peer?.nodeId;
      available = echoed?.length === peer.nodeId.length && Buffer.compare(echoed, peer.nodeId) === 0;
    } else this.contacts.heardFrom(remoteId, peer);
    return { peer: this.contacts.self, dhtTime, available };
  }

  async rpc_store(request: StoreRequest, { remoteId }: Caller): Promise<StoreResponse> {
    const { keys, subkeys, values, expirationTime } = request;
    checkLimit("a store request", keys.length, STORE_LIMIT);
    if ([subkeys, values, expirationTime].some((column) => column.length !== keys.length)) {
      throw invalidArgument("a store request needs a subkey, a value and an expiration time for each key");
    }
    this.contacts.heardFrom(remoteId, request.peer);
    const storeOk: boolean[] = [];
    for (let index = 0; index < keys.length; index++) {
      storeOk.push(await this.#storeEntry(request, index, remoteId).catch(() => false));
    }
    return { peer: this.contacts.self, storeOk };
  }

  rpc_find({ keys, peer }: FindRequest, { remoteId }: Caller): FindResponse {
    checkLimit("a find request", keys.length, FIND_LIMIT);
    this.contacts.heardFrom(remoteId, peer);
    let bytes = 0;
    const results = keys.map((key) => {
      const { type, value, expirationTime } = toFindResult(this.storage.get(checkId(key), this.now()));
      bytes += value?.length ?? 0;
      checkLimit("the reply to a find request", bytes, REPLY_LIMIT);
      const nearest = this.contacts.table.nearest(key, this.bucketSize, remoteId);
      const nearestNodeIds = nearest.map((contact) => contact.nodeId);
      const nearestPeerIds = nearest.map((contact) => contact.peerIdBytes);
      return { type, value, expirationTime, nearestNodeIds, nearestPeerIds };
    });
    return { peer: this.contacts.self, results };
  }

  async #accept(record: DhtRecord, sender: string): Promise<boolean> {
    if (!(await this.validators.accepts(record))) return false;
    return this.storage.put(this.validators.withOwner(record), sender, this.now());
  }

  async #storeEntry(request: StoreRequest, index: number, sender: string): Promise<boolean> {
    checkId(request.keys[index]);
    let stored = true;
    for (const record of fromStoreRequest(request, index))
      stored = (await this.#accept(record, sender)) && stored;
    return stored;
  }
}
