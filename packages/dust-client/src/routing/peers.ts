import { PollenError } from "@pollen-ml/core";
import type { Peer } from "@pollen-ml/p2p-rpc";
import { PeerHealth } from "./peer-health.js";

interface Pinger {
  ping(peerId: unknown, options: { signal: AbortSignal }): Promise<number>;
}

const PING_TIMEOUT_MS = 5000;

/** The health of each peer, shared by all the models that it serves. */
export class Peers {
  readonly #peer: Peer;
  readonly #health = new Map<string, PeerHealth>();

  constructor(peer: Peer) {
    this.#peer = peer;
  }

  get(peerId: string): PeerHealth {
    const health = this.#health.get(peerId) ?? new PeerHealth(peerId, () => this.#ping(peerId));
    this.#health.set(peerId, health);
    return health;
  }

  /** A peer that has come back is usable as soon as it answers, however long its ban. */
  reconnected(peerId: string): void {
    const health = this.#health.get(peerId);
    if (health?.banned) void health.probe();
  }

  keepOnly(peerIds: ReadonlySet<string | undefined>): void {
    for (const peerId of this.#health.keys()) if (!peerIds.has(peerId)) this.#health.delete(peerId);
  }

  // libp2p's own ping, because hivemind answers it too, and it does not queue behind calls.
  async #ping(peerId: string): Promise<void> {
    const { libp2p } = this.#peer;
    const signal = AbortSignal.timeout(PING_TIMEOUT_MS);
    await this.#peer.connect(peerId, { signal });
    const remote = libp2p.getPeers().find((id) => String(id) === peerId);
    if (!remote) throw new PollenError("UNAVAILABLE", `${peerId} has hung up`);
    await (libp2p.services.ping as Pinger).ping(remote, { signal });
  }
}
