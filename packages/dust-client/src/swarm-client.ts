import { setTimeout as sleep } from "node:timers/promises";
import { PollenError } from "@pollen-ml/core";
import type { Model, ModelInfo } from "@pollen-ml/model-runtime";
import type { DhtNode, Peer, Registration } from "@pollen-ml/p2p-rpc";
import { Directory } from "./discovery/directory.js";
import { Names } from "./discovery/names.js";
import { GREETING, watchNeighbours } from "./discovery/neighbours.js";
import { RENEWAL_SECONDS } from "./discovery/offers.js";
import { throttled } from "./discovery/throttle.js";
import { Experts } from "./hivemind/experts.js";
import { isExpertUid } from "./hivemind/service.js";
import { RemoteModel } from "./native/remote-model.js";
import { PollenDirectory, PollenInference } from "./native/service.js";
import { RemoteSequential } from "./remote-sequential.js";
import { Peers } from "./routing/peers.js";
import { Replica } from "./routing/replica.js";
import { ReplicatedModel, type RoutingOptions } from "./routing/replicated-model.js";

export interface SwarmClientOptions extends RoutingOptions {
  /** Called when `routes` may have changed. */
  readonly onChange?: () => void;
  /** Abandons the start. */
  readonly signal?: AbortSignal;
}

/** One model of the swarm, by content, with all its replicas. */
export interface Route {
  readonly id: string;
  readonly model: ReplicatedModel;
  /** This node's copy. */
  readonly local?: Model;
}

/** The start waits this long at most to learn what is served, since a silent peer must not hold it up. */
const FIRST_LOOK_MS = 1000;

/** Finds the models of a swarm and gives each as one `Model`, whichever peers serve it. */
export class SwarmClient {
  readonly #peer: Peer;
  readonly #options: SwarmClientOptions;
  readonly #directory: Directory;
  readonly #experts: Experts;
  readonly #peers: Peers;
  readonly #names = new Names();
  readonly #lifetime = new AbortController();
  readonly #registrations: Registration[] = [];
  readonly #timer = setInterval(() => void this.#refresh(), RENEWAL_SECONDS * 1000).unref();
  readonly #retired = new Map<string, WeakRef<ReplicatedModel>>();
  #routes = new Map<string, Route>();
  #local: ReadonlyMap<string, Model> = new Map();

  private constructor(peer: Peer, dht: DhtNode, options: SwarmClientOptions) {
    this.#peer = peer;
    this.#options = options;
    this.#peers = new Peers(peer);
    this.#directory = new Directory(dht, { onChange: () => this.#update() });
    this.#experts = new Experts(peer, dht, this.#peers, options);
  }

  static async start(peer: Peer, dht: DhtNode, options: SwarmClientOptions = {}): Promise<SwarmClient> {
    const client = new SwarmClient(peer, dht, options);
    try {
      await client.#listen(options.signal);
      return client;
    } catch (error) {
      await client.stop();
      throw error;
    }
  }

  /** The Pollen models that are served here or elsewhere, and the experts that have been asked for. */
  get routes(): Route[] {
    const routes = [...this.#routes.values()];
    const names = new Set(routes.map(({ model }) => model.info.name));
    const experts = [...this.#experts.models].filter(([uid]) => !names.has(uid));
    return [...routes, ...experts.map(([id, model]) => ({ id, model }))];
  }

  /** This node's own models, by id. Each comes first among its replicas. */
  setLocalModels(models: ReadonlyMap<string, Model>): void {
    this.#local = models;
    this.#update();
  }

  /** A model by name, in its newest version unless one is given, or a hivemind expert by uid. */
  async model(
    name: string,
    options: { version?: string; signal?: AbortSignal } = {},
  ): Promise<ReplicatedModel> {
    const { version, signal } = options;
    const find = () =>
      this.routes
        .map(({ model }) => model)
        .filter(({ info }) => info.name === name && (version ?? info.version) === info.version)
        .sort((a, b) => Number(b.info.version) - Number(a.info.version))[0];
    if (!find()) await this.#directory.refresh(signal);
    if (!find() && isExpertUid(name)) await this.expert(name, { signal });
    const model = find();
    if (model) return model;
    const known = [...new Set(this.routes.map(({ model }) => model.info.name))];
    throw new PollenError("NOT_FOUND", `no peer serves '${name}'; the swarm has [${known}]`);
  }

  /** A hivemind expert, wherever the DHT says that it is. */
  async expert(uid: string, { signal }: { signal?: AbortSignal } = {}): Promise<ReplicatedModel> {
    const model = await this.#experts.find(uid, signal);
    this.#options.onChange?.();
    return model;
  }

  /** A chain of the named blocks. */
  async sequential(
    names: readonly string[],
    options: { signal?: AbortSignal } = {},
  ): Promise<RemoteSequential> {
    return new RemoteSequential(await Promise.all(names.map((name) => this.model(name, options))));
  }

  /** Stops discovery. The peer and its DHT are the caller's to stop. */
  async stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#lifetime.abort();
    await Promise.all(this.#registrations.splice(0).map((registration) => registration.stop()));
  }

  async #listen(signal: AbortSignal | undefined): Promise<void> {
    const hear = (peerId: string, announcement: unknown) => {
      // A reply can be read after its connection has closed, and nothing would then make it lapse.
      if (this.#peer.connectedPeers.includes(peerId)) this.#directory.hear(peerId, announcement);
      this.#peers.reconnected(peerId);
    };
    this.#registrations.push(
      await this.#peer.serve(PollenDirectory, { rpc_announce: (body, { remoteId }) => hear(remoteId, body) }),
    );
    const neighbours = watchNeighbours(this.#peer, {
      greet: async (id) => hear(id, await PollenInference.getStub(this.#peer, id).rpc_offers(null, GREETING)),
      lose: (id) => this.#directory.lose(id),
    });
    this.#registrations.push(neighbours);
    const patience = sleep(FIRST_LOOK_MS, undefined, { signal, ref: false });
    await Promise.race([Promise.all([neighbours.greeted, this.#refresh()]), patience]);
  }

  async #refresh(): Promise<void> {
    const { signal } = this.#lifetime;
    const usedSince = performance.now() - RENEWAL_SECONDS * 1000;
    const inUse = [...this.#routes.values()].filter(
      ({ model, local }) => ((local ?? model).statistics.lastRequestAt ?? -Infinity) > usedSince,
    );
    await Promise.allSettled([
      this.#directory.refresh(signal),
      this.#experts.refresh(signal).then(() => this.#update()),
      ...inUse.map(({ id }) => this.#directory.follow(id, signal)),
    ]);
  }

  #update(): void {
    if (this.#lifetime.signal.aborted) return;
    const remote = [...this.#directory.listings.values()].filter(({ id }) => !this.#local.has(id));
    const names = this.#names.assign(
      remote,
      [...this.#local].map(([id, { info }]) => ({ id, info })),
    );
    const routes = [
      ...[...this.#local].map(([id, local]) => this.#route(id, local.info, local)),
      ...remote.map(({ id, info }) => this.#route(id, { ...info, name: names.get(id) as string })),
    ];
    // A caller may still hold a model that is no longer listed, and it must find its way back.
    for (const route of this.#routes.values()) this.#retired.set(route.id, new WeakRef(route.model));
    this.#routes = new Map(routes.map((route) => [route.id, route]));
    for (const [id, held] of this.#retired) {
      const model = held.deref();
      if (!model || this.#routes.has(id)) this.#retired.delete(id);
      else model.replicas = [];
    }
    const replicas = this.routes.flatMap(({ model }) => model.replicas);
    this.#peers.keepOnly(new Set(replicas.map(({ health }) => health?.peerId)));
    this.#options.onChange?.();
  }

  #route(id: string, info: ModelInfo, local?: Model): Route {
    let model = this.#routes.get(id)?.model ?? this.#retired.get(id)?.deref();
    if (model?.info.name !== info.name) {
      const lookUp = throttled(() => this.#directory.lookUp(id, this.#lifetime.signal));
      model = new ReplicatedModel(info, this.#options, lookUp);
    }
    const known = new Map(
      model.replicas.map((replica) => [replica.health?.peerId ?? replica.model, replica]),
    );
    const remotes = [...(this.#directory.listings.get(id)?.peers.keys() ?? [])].map(
      (remote) =>
        known.get(remote) ??
        new Replica(new RemoteModel(this.#peer, { remote, id, info }), this.#peers.get(remote)),
    );
    model.replicas = local ? [known.get(local) ?? new Replica(local), ...remotes] : remotes;
    return { id, model, local };
  }
}
