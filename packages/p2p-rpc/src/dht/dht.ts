import type { IdentifyResult } from "@libp2p/interface";
import { throwIfAborted } from "@pollen-ml/core";
import { MEMBER_SKEW_SECONDS } from "../errors.js";
import { checkPositive } from "../limits.js";
import type { Peer, Registration } from "../peer.js";
import { methodsOf } from "../rpc/service.js";
import { DhtNode } from "./node.js";
import { DhtProtocol, type DhtTransport } from "./protocol.js";
import type { DhtOptions } from "./types.js";

export interface CreateDhtOptions extends DhtOptions {
  /** How long another node has to answer. Default 3,000, as in hivemind. */
  readonly timeoutMs?: number;
  /** Abandons the start. */
  readonly signal?: AbortSignal;
}

const MAINTENANCE_MS = 1000;
const METHODS = Object.fromEntries(methodsOf(DhtProtocol).map((method) => [method.name, method]));

function rpcTransport(peer: Peer, timeoutMs: number, signal: AbortSignal): DhtTransport {
  const options = { timeoutMs, signal };
  return (id, name, request, referrer) =>
    peer.client.bind({ id, referrer }, METHODS[name], {})(request, options) as never;
}

/** A `DhtNode` on a peer. It stops with the peer. */
export class Dht extends DhtNode {
  readonly #peer: Peer;
  readonly #lifetime: AbortController;
  readonly #timer = setInterval(() => void this.maintain(), MAINTENANCE_MS).unref();
  #registration?: Registration;

  private constructor(peer: Peer, { timeoutMs = 3000, ...options }: CreateDhtOptions) {
    checkPositive({ timeoutMs });
    const lifetime = new AbortController();
    const transport = rpcTransport(peer, timeoutMs, lifetime.signal);
    const maxSkewSeconds = peer.swarm && MEMBER_SKEW_SECONDS;
    super({ maxSkewSeconds, ...options, peerId: peer.id, privateKey: peer.privateKey, transport });
    this.#peer = peer;
    this.#lifetime = lifetime;
    peer.signal.addEventListener("abort", this.stop);
    peer.libp2p.addEventListener("peer:identify", this.#greet);
  }

  /** @internal */
  static async create(peer: Peer, options: CreateDhtOptions): Promise<Dht> {
    throwIfAborted(peer.signal);
    const dht = new Dht(peer, options);
    try {
      if (!options.clientMode) dht.#registration = await peer.serve(DhtProtocol, dht.servicer);
      await dht.bootstrap(peer.connectedPeers, options);
      return dht;
    } catch (error) {
      await dht.stop();
      throw error;
    }
  }

  readonly stop = async (): Promise<void> => {
    clearInterval(this.#timer);
    this.#peer.signal.removeEventListener("abort", this.stop);
    this.#peer.libp2p.removeEventListener("peer:identify", this.#greet);
    this.#lifetime.abort();
    this.close();
    await this.#registration?.stop();
  };

  /** A node that reconnects, or that starts its DHT late, is taken in without waiting to be looked up. */
  readonly #greet = ({ detail: { peerId, protocols } }: CustomEvent<IdentifyResult>): void => {
    if (!protocols.includes(METHODS.rpc_ping.handle)) return;
    const id = peerId.toString();
    // A node without contacts has yet to meet its neighbours. One with a skewed clock is no help in that.
    if (this.contacts.length === 0) this.bootstrap([id]).catch(() => {});
    else if (!this.contacts.includes(id)) void this.ping(id);
  };
}

/** Joins the DHT of the peers that `peer` is connected to, or starts one if there are none. */
export function createDht(peer: Peer, options: CreateDhtOptions = {}): Promise<Dht> {
  return Dht.create(peer, options);
}
