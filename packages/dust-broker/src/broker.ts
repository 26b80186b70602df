import { setTimeout as sleep } from "node:timers/promises";
import { checkLimit, messageOf, PollenError } from "@pollen-ml/core";
import {
  type Announcement,
  ConnectionHandler,
  GREETING,
  MAX_OFFERS_PER_PEER,
  PollenDirectory,
  PollenInference,
  PollenSessions,
  RENEWAL_SECONDS,
  sessionServicer,
  watchNeighbours,
} from "@pollen-ml/dust-client";
import type { Model } from "@pollen-ml/model-runtime";
import type { DhtNode, Peer, Registration } from "@pollen-ml/p2p-rpc";
import { Announcer } from "./announcer.js";
import { Ledger } from "./ledger/ledger.js";
import { Desk } from "./serving/desk.js";
import { expertServicer } from "./serving/expert-servicer.js";
import { expertObstacle, expertUid } from "./serving/experts.js";
import { nativeServicer } from "./serving/native-servicer.js";
import { ServedModel } from "./serving/served-model.js";

export interface BrokerOptions {
  /** The caller closes it. Without one, no peer has any dust. */
  readonly ledger?: Ledger;
  /** Declares the models that fit hivemind's protocol, so that its `get_experts` finds them. Default true. */
  readonly declareExperts?: boolean;
  /** The most in a request that hivemind's protocol streams in parts. Default 256 MiB. */
  readonly maxRequestBytes?: number;
  /** Told of what fails in the background. `process.emitWarning` by default. */
  readonly onError?: (error: Error) => void;
}

const WITHDRAWAL_MS = 1000;
const DRAIN_MS = 30_000;

/** Serves models to other peers and announces them. */
export class DustBroker {
  /** The healthy models, by id. */
  offered: ReadonlyMap<string, ServedModel> = new Map();
  /** Sent even when it is empty, since peers may still hold that of an earlier run. */
  announcement: Announcement = { issuedAt: Date.now(), offers: [] };
  readonly #peer: Peer;
  readonly #options: BrokerOptions;
  readonly #announcer: Announcer;
  readonly #desk: Desk;
  readonly #ownLedger: Ledger | undefined;
  readonly #registrations: Registration[] = [];
  readonly #timer = setInterval(() => this.#store("announce"), RENEWAL_SECONDS * 1000).unref();
  #served = new Map<Model, ServedModel>();
  /** The models of the latest `serve`, which may not be on offer yet. */
  #wanted: ReadonlySet<Model> = new Set();
  #changing: Promise<unknown> = Promise.resolve();
  #storing: Promise<void> = Promise.resolve();
  #stopping: Promise<void> | undefined;

  private constructor(peer: Peer, dht: DhtNode, options: BrokerOptions) {
    this.#peer = peer;
    this.#options = options;
    this.#announcer = new Announcer(dht);
    this.#ownLedger = options.ledger ? undefined : new Ledger();
    this.#desk = new Desk((options.ledger ?? this.#ownLedger) as Ledger);
  }

  static async start(peer: Peer, dht: DhtNode, options: BrokerOptions = {}): Promise<DustBroker> {
    const broker = new DustBroker(peer, dht, options);
    const { maxRequestBytes = 256 * 2 ** 20 } = options;
    const registrations = broker.#registrations;
    try {
      const native = nativeServicer(broker, broker.#desk);
      registrations.push(await peer.serve(PollenInference, native));
      registrations.push(await peer.serve(PollenSessions, sessionServicer(peer, native)));
      registrations.push(
        await peer.serve(ConnectionHandler, expertServicer(broker, broker.#desk, maxRequestBytes)),
      );
      registrations.push(watchNeighbours(peer, { greet: (id) => broker.#tell(id) }));
      return broker;
    } catch (error) {
      await broker.stop();
      throw error;
    }
  }

  /** All the models that are served, by id, healthy or not. */
  get models(): Map<string, Model> {
    return new Map([...this.#served.values()].map(({ id, model }) => [id, model]));
  }

  /** Serves these in place of any earlier ones. Resolves once peers can call them. The caller stops them. */
  serve(models: readonly Model[]): Promise<void> {
    this.#wanted = new Set(models);
    const change = this.#changing.then(async () => {
      const limit = { name: "MAX_OFFERS_PER_PEER", max: MAX_OFFERS_PER_PEER, unit: "models" };
      checkLimit("the broker", models.length, limit);
      const served = await Promise.all(models.map((model) => this.#prepare(model)));
      if (!this.#stopping) this.#replace(served);
    });
    this.#changing = change.catch(() => {});
    return change;
  }

  /** While the model of this id is being reloaded, what to wait for: its successor may have the same id. */
  replacement(id: string): Promise<unknown> | undefined {
    const served = this.offered.get(id);
    return served && (served.outdated || !this.#wanted.has(served.model)) ? this.#changing : undefined;
  }

  /** Resolves when the DHT has the latest offers, or has failed to take them. */
  announced(): Promise<void> {
    return this.#storing;
  }

  /** Withdraws the models and lets the requests in flight end, for 30 s at most. */
  stop(): Promise<void> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  async #stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#replace([]);
    const within = (ms: number, work: Promise<void>) =>
      Promise.race([work, sleep(ms, undefined, { ref: false })]);
    await Promise.all([within(WITHDRAWAL_MS, this.#storing), within(DRAIN_MS, this.#desk.idle())]);
    await Promise.all(this.#registrations.splice(0).map((registration) => registration.stop()));
    this.#ownLedger?.close();
  }

  async #prepare(model: Model): Promise<ServedModel> {
    const known = this.#served.get(model);
    if (known && !known.outdated) return known;
    const { parts } = model;
    let fingerprint: string | undefined;
    try {
      fingerprint = await model.fingerprint?.();
    } catch (cause) {
      this.#report(`'${model.info.name}' cannot be matched with its replicas`, cause);
    }
    return new ServedModel(model, { fingerprint, parts }, () => this.#publish());
  }

  #replace(served: readonly ServedModel[]): void {
    const gone = [...this.#served.values()].filter((entry) => !served.includes(entry));
    if (gone.length === 0 && served.length === this.#served.size) return;
    for (const entry of gone) entry.stop();
    this.#served = new Map(served.map((entry) => [entry.model, entry]));
    this.#publish();
  }

  #publish(): void {
    const healthy = [...this.#served.values()].filter((entry) => entry.healthy);
    this.offered = new Map(healthy.map((entry) => [entry.id, entry]));
    const issuedAt = Math.max(Date.now(), this.announcement.issuedAt + 1);
    this.announcement = { issuedAt, offers: healthy.map(({ offer }) => offer) };
    for (const id of this.#peer.connectedPeers) this.#tell(id).catch(() => {});
    this.#store("update");
  }

  async #tell(peerId: string): Promise<void> {
    await PollenDirectory.getStub(this.#peer, peerId).rpc_announce(this.announcement, GREETING);
  }

  #store(method: "announce" | "update"): void {
    const infos = [...this.offered.values()].map(({ model }) => model.info);
    const experts =
      this.#options.declareExperts === false ? [] : infos.filter((info) => !expertObstacle(info));
    const storing = this.#announcer[method](this.announcement.offers, [
      ...new Set(experts.map(expertUid)),
    ]).catch((cause) => {
      if (!this.#stopping && !this.#peer.signal.aborted) this.#report("cannot announce in the DHT", cause);
    });
    this.#storing = Promise.all([this.#storing, storing]).then(() => {});
  }

  #report(what: string, cause: unknown): void {
    const { onError = (error) => process.emitWarning(error) } = this.#options;
    onError(new PollenError("INTERNAL", `${what}: ${messageOf(cause)}`, { cause }));
  }
}
