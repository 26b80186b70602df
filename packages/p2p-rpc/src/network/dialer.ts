import { setTimeout as sleep } from "node:timers/promises";
import type { Connection, Libp2p, PeerId } from "@libp2p/interface";
import { invalidArgument } from "@pollen-ml/core";
import type { Peer } from "../peer.js";
import { parsePeerId, type Remote } from "./addresses.js";
import { askNeighbours } from "./neighbours.js";

const DIAL_TIMEOUT_MS = 10_000;
/** kad-dht takes a new neighbour into its table only after identify and a ping. */
const ROUTING_WAIT_MS = 2000;
const ROUTING_POLL_MS = 5;

/** Turns a peer id into a connection: an open one, else to a known address, else to one that others know. */
export class Dialer {
  readonly #peer: Peer;
  readonly #libp2p: Libp2p;
  readonly #stopped: AbortSignal;
  readonly #attempts = new Map<string, Promise<Connection>>();
  readonly #refreshing = new Set<string>();

  constructor(peer: Peer) {
    this.#peer = peer;
    this.#libp2p = peer.libp2p;
    this.#stopped = peer.signal;
  }

  #openConnection(peerId: PeerId): Connection | undefined {
    const open = this.#libp2p.getConnections(peerId).filter(({ status }) => status === "open");
    return open.find(({ direct }) => direct) ?? open[0];
  }

  /** Callers that want the same peer at the same time share one attempt. */
  connect(remote: Remote): Promise<Connection> {
    const key = remote.addresses ? `${remote.id} ${remote.addresses}` : remote.id;
    let attempt = this.#attempts.get(key);
    if (!attempt) {
      attempt = this.#connect(remote).finally(() => this.#attempts.delete(key));
      this.#attempts.set(key, attempt);
    }
    return attempt;
  }

  async #connect({ id, addresses, referrer }: Remote): Promise<Connection> {
    const peerId = parsePeerId(id);
    if (peerId.equals(this.#libp2p.peerId)) throw invalidArgument("a peer cannot call itself");
    const open = this.#openConnection(peerId);
    if (open) return open;
    if (addresses?.length)
      return this.#withDeadline((signal) => this.#libp2p.dial([...addresses], { signal }));

    const known = await this.#libp2p.peerStore.getInfo(peerId).catch(() => undefined);
    if (!known?.multiaddrs.length) await this.#lookUp(peerId, referrer);
    try {
      return (
        this.#openConnection(peerId) ??
        (await this.#withDeadline((signal) => this.#libp2p.dial(peerId, { signal })))
      );
    } catch (error) {
      // The peer may have moved. This call fails now, so that its caller can go elsewhere; the next gains.
      if (known?.multiaddrs.length) void this.#refresh(id, peerId);
      throw error;
    }
  }

  async #withDeadline<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    this.#stopped.throwIfAborted();
    const controller = new AbortController();
    const abort = () => controller.abort(new Error(`no answer within ${DIAL_TIMEOUT_MS / 1000} s`));
    const timer = setTimeout(abort, DIAL_TIMEOUT_MS);
    this.#stopped.addEventListener("abort", abort);
    try {
      return await work(controller.signal);
    } finally {
      clearTimeout(timer);
      this.#stopped.removeEventListener("abort", abort);
    }
  }

  async #lookUp(peerId: PeerId, referrer?: string): Promise<void> {
    const multiaddrs = await askNeighbours(this.#peer, peerId.toString(), referrer);
    if (multiaddrs.length > 0) await this.#libp2p.peerStore.merge(peerId, { multiaddrs });
    else await this.#withDeadline((signal) => this.#walk(peerId, signal));
  }

  async #walk(peerId: PeerId, signal: AbortSignal): Promise<void> {
    const libp2p = this.#libp2p;
    const table = (libp2p.services.routing as { routingTable?: { size: number } } | undefined)?.routingTable;
    const giveUpAt = performance.now() + ROUTING_WAIT_MS;
    while (table?.size === 0 && libp2p.getPeers().length > 0 && performance.now() < giveUpAt) {
      await sleep(ROUTING_POLL_MS, undefined, { signal });
    }
    try {
      const { multiaddrs } = await libp2p.peerRouting.findPeer(peerId, { signal, useCache: false });
      await libp2p.peerStore.merge(peerId, { multiaddrs });
    } catch (cause) {
      if (!this.#openConnection(peerId)) throw new Error("no peer knows its address", { cause });
    }
  }

  async #refresh(id: string, peerId: PeerId): Promise<void> {
    if (this.#refreshing.has(id)) return;
    this.#refreshing.add(id);
    await this.#lookUp(peerId).catch(() => {});
    this.#refreshing.delete(id);
  }
}
