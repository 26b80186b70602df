import { checkLimit, type Limit, PollenError } from "@pollen-ml/core";
import type { DhtNode, Peer } from "@pollen-ml/p2p-rpc";
import { throttled } from "../discovery/throttle.js";
import type { Peers } from "../routing/peers.js";
import { Replica } from "../routing/replica.js";
import { ReplicatedModel, type RoutingOptions } from "../routing/replicated-model.js";
import { RemoteBlock } from "./remote-block.js";

const MAX_EXPERTS: Limit = { name: "MAX_EXPERTS", max: 4096, unit: "experts" };
const INFO_TIMEOUT_MS = 10_000;

/** The hivemind experts that have been asked for. The DHT names one peer for each uid, and cannot list uids. */
export class Experts {
  readonly models = new Map<string, ReplicatedModel>();
  readonly #peer: Peer;
  readonly #dht: DhtNode;
  readonly #peers: Peers;
  readonly #options: RoutingOptions;

  constructor(peer: Peer, dht: DhtNode, peers: Peers, options: RoutingOptions) {
    this.#peer = peer;
    this.#dht = dht;
    this.#peers = peers;
    this.#options = options;
  }

  async find(uid: string, signal?: AbortSignal): Promise<ReplicatedModel> {
    if (!this.models.has(uid)) await this.#follow(uid, signal);
    const model = this.models.get(uid);
    if (model) return model;
    throw new PollenError("NOT_FOUND", `no peer has declared the expert '${uid}'`);
  }

  /** Follows the experts that have moved, and drops those that are gone. */
  async refresh(signal?: AbortSignal): Promise<void> {
    await Promise.allSettled([...this.models.keys()].map((uid) => this.#follow(uid, signal)));
  }

  async #follow(uid: string, signal?: AbortSignal): Promise<void> {
    const remote = (await this.#dht.get(uid, { signal }))?.value;
    if (typeof remote !== "string") return void this.models.delete(uid);
    if (this.models.get(uid)?.replicas[0].health?.peerId === remote) return;
    const timeout = AbortSignal.timeout(INFO_TIMEOUT_MS);
    const options = { remote, uid, signal: signal ? AbortSignal.any([signal, timeout]) : timeout };
    const block = await RemoteBlock.connect(this.#peer, options);

    let model = this.models.get(uid);
    if (!model || JSON.stringify(model.info) !== JSON.stringify(block.info)) {
      checkLimit("the client", this.models.size + 1, MAX_EXPERTS);
      model = new ReplicatedModel(
        block.info,
        this.#options,
        throttled(() => this.#follow(uid)),
      );
      this.models.set(uid, model);
    }
    model.replicas = [new Replica(block, this.#peers.get(remote))];
  }
}
