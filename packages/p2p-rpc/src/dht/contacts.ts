import { invalidArgument, PollenError } from "@pollen-ml/core";
import { Batcher } from "./batcher.js";
import { checkId, type DhtId, ID_BYTES } from "./ids.js";
import type { Candidate } from "./lookup.js";
import type { DhtMessages, DhtMethod, DhtTransport, FindResult, NodeInfo, PingResponse } from "./protocol.js";
import { type DhtRecord, toStoreRequest } from "./records.js";
import { type Contact, RoutingTable } from "./routing-table.js";

export interface ContactsOptions {
  readonly peerId: string;
  readonly nodeId: DhtId;
  readonly bucketSize: number;
  readonly clientMode: boolean;
  readonly transport: DhtTransport;
  now(): number;
  onJoin(contact: Contact): void;
  onLeave(contact: Contact): void;
}

function aligned<T>(results: T[], asked: readonly unknown[]): T[] {
  if (results.length !== asked.length)
    throw invalidArgument(`${asked.length} keys got ${results.length} results`);
  return results;
}

/** Requests to other nodes. Every answer, and every silence, updates the routing table. */
export class Contacts {
  readonly table: RoutingTable;
  /** How this node introduces itself. */
  readonly self: NodeInfo;
  readonly #options: ContactsOptions;
  readonly #finds = new Batcher<{ key: DhtId; referrer?: string }, FindResult>(async (peerId, items) => {
    const keys = items.map((item) => item.key);
    return aligned((await this.#call(peerId, "rpc_find", { keys }, items[0].referrer)).results, keys);
  });
  readonly #stores = new Batcher<DhtRecord, boolean>(async (peerId, records) =>
    aligned((await this.#call(peerId, "rpc_store", toStoreRequest(records))).storeOk, records),
  );

  constructor(options: ContactsOptions) {
    this.#options = options;
    this.table = new RoutingTable(options.nodeId, options.bucketSize);
    this.self = options.clientMode ? {} : { nodeId: options.nodeId };
  }

  ping(peerId: string): Promise<PingResponse | undefined> {
    return this.#call(peerId, "rpc_ping", {}).catch(() => undefined);
  }

  find(peerId: string, key: DhtId, referrer?: string): Promise<FindResult> {
    return this.#finds.ask(peerId, { key, referrer });
  }

  store(peerId: string, record: DhtRecord): Promise<boolean> {
    return this.#stores.ask(peerId, record).catch(() => false);
  }

  heardFrom(peerId: string, node: NodeInfo | null | undefined): void {
    if (node?.nodeId?.length !== ID_BYTES) return;
    const contact = this.table.heardFrom(peerId, node.nodeId, this.#options.now());
    if (contact) this.#options.onJoin(contact);
  }

  /** The nodes that a result names and that are worth asking. */
  referrals({ nearestNodeIds, nearestPeerIds }: FindResult): Candidate[] {
    return aligned(nearestPeerIds, nearestNodeIds)
      .slice(0, 2 * this.#options.bucketSize)
      .map((bytes, index) => ({ peerId: this.table.peerIdOf(bytes), nodeId: checkId(nearestNodeIds[index]) }))
      .filter(({ peerId }) => peerId !== this.#options.peerId && !this.table.isSilent(peerId));
  }

  async #call<M extends DhtMethod>(
    peerId: string,
    method: M,
    request: DhtMessages[M][0],
    referrer?: string,
  ): Promise<DhtMessages[M][1]> {
    try {
      request.peer = this.self;
      const response = await this.#options.transport(peerId, method, request, referrer);
      this.heardFrom(peerId, response.peer);
      return response;
    } catch (error) {
      const tooLarge = error instanceof PollenError && error.code === "LIMIT_EXCEEDED";
      const lost = tooLarge ? undefined : this.table.missed(peerId, this.#options.now());
      if (lost) this.#options.onLeave(lost);
      throw error;
    }
  }
}
