import { messageOf } from "@pollen-ml/core";
import { DustBroker, Ledger } from "@pollen-ml/dust-broker";
import { Budget, isExpertUid, parameterSpending, type Route, SwarmClient } from "@pollen-ml/dust-client";
import type { Model, ModelRegistry } from "@pollen-ml/model-runtime";
import { createDht, type Peer } from "@pollen-ml/p2p-rpc";
import type { Logger } from "pino";
import type { ServeOptions } from "../commands/serve.js";
import type { DataDirectory } from "../data-directory.js";
import { connectPeer } from "./connect.js";
import { openSwarmPeers } from "./flags.js";
import { describeSwarm } from "./report.js";
import type { SwarmReport } from "./status.js";

export interface SwarmContext {
  readonly options: ServeOptions;
  readonly dataDirectory: DataDirectory;
  readonly registry: ModelRegistry;
  readonly log: Logger;
  /** Aborts when the node is asked to stop. */
  readonly signal: AbortSignal;
}

/** What a peer earns here for each row of this node's requests that it answers. */
const DUST_PER_ROW = 1;
const MAX_EXPERT_SEARCHES = 32;

/** A node's part in a swarm: its local models go out through the broker, and the others come in through the client. */
export class Member {
  readonly peer: Peer;
  readonly ledger: Ledger;
  readonly #context: SwarmContext;
  readonly #budget: Budget;
  readonly #searches = new Map<string, Promise<void>>();
  #broker: DustBroker | undefined;
  #client: SwarmClient | undefined;
  #offered: readonly Model[] = [];
  #listed: readonly Model[] = [];
  #offering: Promise<void> = Promise.resolve();

  private constructor(context: SwarmContext, peer: Peer, ledger: Ledger) {
    this.#context = context;
    this.#budget = new Budget(context.options.dustBudget);
    this.peer = peer;
    this.ledger = ledger;
  }

  static async start(context: SwarmContext): Promise<Member> {
    const { options, dataDirectory, signal } = context;
    const ledger = new Ledger(dataDirectory.file("ledger.sqlite"));
    let member: Member | undefined;
    try {
      member = new Member(context, await connectPeer(options, dataDirectory, signal), ledger);
      await member.#compose();
      return member;
    } catch (error) {
      await member?.stop();
      ledger.close();
      throw error;
    }
  }

  get routes(): readonly Route[] {
    return this.#client?.routes ?? [];
  }

  /** Credits a peer that has answered this node. */
  onServed(peerId: string, rows: number): void {
    this.ledger.earn(peerId, rows * DUST_PER_ROW);
  }

  /** Resolves when the local models of this moment can be called by peers. */
  offered(): Promise<void> {
    return this.#offering;
  }

  report(): SwarmReport {
    return {
      swarm: describeSwarm(this.peer, this.routes),
      dust: {
        budgetPerMinute: this.#budget.perMinute,
        budgetLeft: this.#budget.left,
        accounts: this.ledger.accounts().sort((a, b) => b.balance - a.balance),
      },
    };
  }

  /** hivemind's DHT cannot list its experts, so each is looked for when a caller names it. Never rejects. */
  #findExpert(uid: string): Promise<void> | undefined {
    if (!isExpertUid(uid)) return undefined;
    if (!this.#searches.has(uid) && this.#searches.size < MAX_EXPERT_SEARCHES) {
      const search = this.#client
        ?.expert(uid, this.#context)
        .catch((error) => this.#context.log.debug(messageOf(error)));
      this.#searches.set(
        uid,
        Promise.resolve(search).then(() => void this.#searches.delete(uid)),
      );
    }
    return this.#searches.get(uid);
  }

  /** Peers stop sending work, while this node's own requests can still use them. */
  async withdraw(): Promise<void> {
    this.#context.registry.listeners.delete(this.#offer);
    await this.#broker?.stop();
  }

  async stop(): Promise<void> {
    await this.withdraw();
    await this.#client?.stop();
    await this.peer.stop();
    this.ledger.close();
  }

  async #compose(): Promise<void> {
    const { options, registry, log, signal } = this.#context;
    const { peer, ledger } = this;
    const dht = await createDht(peer, { signal });
    this.#broker = await DustBroker.start(peer, dht, {
      ledger,
      declareExperts: openSwarmPeers(options) !== undefined,
      maxRequestBytes: options.maxRequestBytes,
      onError: (error) => log.warn(error.message),
    });
    registry.listeners.add(this.#offer);
    this.#offer();
    this.#client = await SwarmClient.start(peer, dht, {
      policy: parameterSpending(this.#budget),
      onServed: (peerId, rows) => this.onServed(peerId, rows),
      onChange: () => this.#list(),
      signal,
    });
    this.#client.setLocalModels(this.#broker.models);
    if (peer.swarm) return;
    registry.onMissing = (name) => this.#findExpert(name);
    for (const uid of options.expert ?? []) await this.#client.expert(uid, { signal });
  }

  readonly #offer = (): void => {
    const { registry, log } = this.#context;
    const broker = this.#broker as DustBroker;
    const models = registry.localModels();
    if (sameModels(models, this.#offered)) return;
    this.#offered = models;
    this.#offering = broker.serve(models).then(
      () => this.#client?.setLocalModels(broker.models),
      (error) => log.error(`the models are not offered to the swarm: ${messageOf(error)}`),
    );
  };

  #list(): void {
    const { routes } = this;
    for (const { local, model } of routes) {
      // A model that has never had a replica or a bid keeps the plain path.
      if (local && (local.router || model.replicas.length > 1 || this.#budget.perMinute > 0))
        local.router = model;
    }
    const remote = routes.filter(({ local }) => !local).map(({ model }) => model);
    if (sameModels(remote, this.#listed)) return;
    for (const { info } of remote.filter((model) => !this.#listed.includes(model))) {
      this.#context.log.info(`the swarm serves '${info.name}'`);
    }
    this.#listed = remote;
    this.#context.registry.setRemoteModels(remote);
  }
}

function sameModels(a: readonly Model[], b: readonly Model[]): boolean {
  return a.length === b.length && a.every((model, index) => model === b[index]);
}
