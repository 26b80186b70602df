import "./polyfills.js";
import { setMaxListeners } from "node:events";
import type { Libp2p, PrivateKey } from "@libp2p/interface";
import { invalidArgument, PollenError, throwIfAborted } from "@pollen-ml/core";
import { unavailable } from "./errors.js";
import { Channels } from "./framing/channels.js";
import { type Limits, resolveLimits } from "./limits.js";
import { parseRemote } from "./network/addresses.js";
import { dialAny, groupByPeer, joinFailure, missingReservations, redials } from "./network/bootstrap.js";
import { Dialer } from "./network/dialer.js";
import { loadIdentity } from "./network/identity.js";
import { Keeper } from "./network/keeper.js";
import { Routing, routingHandlers } from "./network/neighbours.js";
import { createNode, type NetworkOptions, peerStoreSweeps, stopNode } from "./network/node.js";
import { abortable } from "./rpc/cancellation.js";
import { Client } from "./rpc/client.js";
import { Server } from "./rpc/server.js";
import type { Service } from "./rpc/service.js";
import type { Handlers, Interceptor, MethodDeclarations, ServeOptions } from "./rpc/types.js";
import { Gate } from "./swarm/gate.js";
import { Membership, type SwarmOptions } from "./swarm/membership.js";
import { Swarm } from "./swarm/swarm.js";

export interface PeerOptions extends NetworkOptions, Partial<Limits> {
  /** Multiaddrs that end in a peer id. One must answer at the start; all are redialled when lost. */
  readonly initialPeers?: readonly string[];
  /** A file that keeps the peer's key, and so its id. It is created if missing. hivemind's load too. */
  readonly identityPath?: string;
  /** The key itself, instead of a file. With `libp2p`, give that node's key if DHT records are to be owned. */
  readonly privateKey?: PrivateKey;
  /** Multiaddrs of relays through which this peer can be dialled. */
  readonly relays?: readonly string[];
  /** Founds, joins or rejoins a private swarm. Without it the peer is open to anyone who can reach it. */
  readonly swarm?: SwarmOptions;
  /** A started node to use instead of making one. `stop` leaves it running. */
  readonly libp2p?: Libp2p;
  readonly clientInterceptors?: readonly Interceptor[];
  readonly serverInterceptors?: readonly Interceptor[];
  /** Abandons the start. */
  readonly signal?: AbortSignal;
}

export interface Registration {
  /** Removes the handlers. Calls in flight run to their end. */
  stop(): Promise<void>;
}

const OWN_NODE_OPTIONS = [
  "swarm",
  "identityPath",
  "listen",
  "announce",
  "encryption",
  "relayServer",
  "allowedOrigins",
] as const;

export class Peer {
  readonly id: string;
  readonly libp2p: Libp2p;
  /** @internal */
  readonly client: Client;
  readonly #privateKey?: PrivateKey;
  readonly #ownsNode: boolean;
  readonly #server: Server;
  readonly #dialer: Dialer;
  readonly #channels: Channels;
  readonly #keeper = new Keeper();
  readonly #lifetime = new AbortController();
  #swarm?: Swarm;
  #stopping?: Promise<void>;

  private constructor(
    libp2p: Libp2p,
    privateKey: PrivateKey | undefined,
    limits: Limits,
    options: PeerOptions,
  ) {
    setMaxListeners(0, this.#lifetime.signal);
    this.id = libp2p.peerId.toString();
    this.libp2p = libp2p;
    this.#privateKey = privateKey;
    this.#ownsNode = !options.libp2p;
    this.#server = new Server(options.serverInterceptors ?? []);
    this.#dialer = new Dialer(this);
    this.#channels = new Channels(libp2p, this.#dialer, this.#server, limits);
    this.client = new Client(this.#channels.open, options.clientInterceptors ?? []);
  }

  /** @internal */
  static async create(options: PeerOptions): Promise<Peer> {
    throwIfAborted(options.signal);
    const limits = resolveLimits(options);
    const conflict = options.libp2p && OWN_NODE_OPTIONS.find((name) => options[name] !== undefined);
    if (conflict) throw invalidArgument(`${conflict} cannot be applied to a libp2p node that already exists`);
    if (options.swarm?.statePath && !options.identityPath && !options.privateKey) {
      throw invalidArgument(
        "swarm.statePath needs identityPath, because membership is tied to the peer's id",
      );
    }
    let { libp2p, privateKey } = options;
    let gate: Gate | undefined;
    if (!libp2p) {
      privateKey ??= await loadIdentity(options.identityPath);
      gate = options.swarm && new Gate(new Membership(privateKey, options.swarm));
      libp2p = await createNode(privateKey, options, gate?.guard);
    }
    const peer = new Peer(libp2p, privateKey, limits, options);
    try {
      await peer.#listen(gate);
      await abortable(peer.#join(options), options.signal);
      return peer;
    } catch (error) {
      await peer.stop();
      throw error;
    }
  }

  /** Where other peers can dial this one. Each ends in `/p2p/` and the id. */
  get addresses(): string[] {
    return this.libp2p.getMultiaddrs().map(String);
  }

  /** The ids of the peers that this one has a connection to. */
  get connectedPeers(): string[] {
    return this.libp2p.getPeers().map(String);
  }

  /** Present if the peer is in a private swarm. */
  get swarm(): Swarm | undefined {
    return this.#swarm;
  }

  /** Aborts when the peer stops. */
  get signal(): AbortSignal {
    return this.#lifetime.signal;
  }

  /** @internal A getter, so that logging a peer does not print its key. */
  get privateKey(): PrivateKey | undefined {
    return this.#privateKey;
  }

  /** `handlers` is any object with the service's methods, such as a servicer or a wrapper around one. */
  async serve<D extends MethodDeclarations>(
    service: Service<D>,
    handlers: NoInfer<Handlers<D>>,
    options: ServeOptions = {},
  ): Promise<Registration> {
    throwIfAborted(this.signal);
    const methods = this.#server.add(service, handlers, options);
    const stop = async () => {
      const removed = methods.splice(0);
      for (const method of removed) this.#server.remove(method);
      await Promise.all(removed.map((method) => this.#channels.conceal(method)));
    };
    try {
      for (const method of methods) await this.#channels.expose(method);
    } catch (error) {
      await stop();
      throw error;
    }
    return { stop };
  }

  /** Dials a peer id or a multiaddr now, instead of at the first call. Resolves to the peer's id. */
  async connect(remote: string, { signal }: { signal?: AbortSignal } = {}): Promise<string> {
    const target = parseRemote(remote);
    const connecting = this.#dialer.connect(target).catch((error) => {
      throw error instanceof PollenError ? error : unavailable(`cannot reach ${target.id}`, error);
    });
    await abortable(connecting, signal);
    return target.id;
  }

  /** Fails the calls in flight and closes everything that the peer opened. */
  stop(): Promise<void> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  async #stop(): Promise<void> {
    this.#keeper.stop();
    this.#lifetime.abort(unavailable("the peer has stopped"));
    await this.#channels.stop();
    if (this.#ownsNode) await stopNode(this.libp2p);
  }

  async #listen(gate: Gate | undefined): Promise<void> {
    this.#server.add(Routing, routingHandlers(this), {});
    await this.#channels.start();
    if (this.#ownsNode) this.#keeper.add(peerStoreSweeps(this.libp2p));
    if (gate) this.#swarm = await Swarm.attach(this, gate, this.#dialer, this.#keeper);
    try {
      if (this.#ownsNode) await this.libp2p.start();
    } catch (error) {
      // libp2p's message holds advice on its own options and stack traces around the cause.
      const cause = (error as Error).message.match(/^\s*(\/.+)$/m)?.[1];
      throw unavailable("cannot listen", cause ? new Error(cause) : error);
    }
  }

  async #join(options: PeerOptions): Promise<void> {
    const others = (addresses: readonly string[] = []) =>
      groupByPeer(addresses.map(parseRemote)).filter(({ id }) => id !== this.id);
    const initialPeers = others(options.initialPeers);
    const relays = others(options.relays);
    await this.#swarm?.join();
    if (initialPeers.length > 0) await dialAny(this.#dialer, initialPeers);
    const reservations = () => missingReservations(this.libp2p, this.#dialer, relays);
    if (relays.length > 0) {
      await Promise.any(reservations().map(({ run }) => run())).catch((error) => {
        throw joinFailure(error);
      });
      this.#keeper.add(reservations);
    }
    this.#keeper.add(() => redials(this, this.#dialer, initialPeers));
  }
}

/** Starts a peer. It listens on loopback and dials only the peers that it is given and those they name. */
export function createPeer(options: PeerOptions & { swarm: SwarmOptions }): Promise<Peer & { swarm: Swarm }>;
export function createPeer(options?: PeerOptions): Promise<Peer>;
export function createPeer(options: PeerOptions = {}): Promise<Peer> {
  return Peer.create(options);
}
