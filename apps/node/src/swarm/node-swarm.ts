import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import { MEMBERSHIP_FILE, openSwarmPeers } from "./flags.js";
import type { Member, SwarmContext } from "./member.js";
import type { SwarmReport } from "./status.js";

const REJOIN_WAIT_MS = 1000;

/** Starts the node's part in a swarm only when there is one, because libp2p is slow to load. */
export class NodeSwarm {
  /** Present once it runs. */
  member: Member | undefined;
  readonly isOpen: boolean;
  readonly #context: SwarmContext;
  #starting: Promise<Member> | undefined;
  #failure: string | undefined;

  constructor(context: SwarmContext) {
    const { options } = context;
    this.#context = context;
    this.isOpen = openSwarmPeers(options) !== undefined;
    if (this.isOpen && options.join) throw invalidArgument("give --join or --open-swarm, not both");
    if (!this.isOpen && options.expert) throw invalidArgument("--expert needs --open-swarm");
  }

  /**
   * A swarm that the command names is part of the start, which fails with it. One that the data directory
   * remembers cannot fail the start, or hold it up for long.
   */
  async start(loading: Promise<void>): Promise<void> {
    const { options, dataDirectory, log, signal } = this.#context;
    if (options.join || this.isOpen || options.dustBudget > 0) {
      const [member] = await Promise.all([this.connect(), loading]);
      return member.offered();
    }
    if (options.p2pPort && !this.#starting) await checkCanListen(options.p2pHost, options.p2pPort);
    if (!existsSync(dataDirectory.file(MEMBERSHIP_FILE))) return loading;
    const rejoining = this.connect().catch(
      (error) => signal.aborted || log.error(`cannot rejoin the swarm: ${messageOf(error)}`),
    );
    await Promise.all([loading, Promise.race([rejoining, sleep(REJOIN_WAIT_MS, undefined, { ref: false })])]);
  }

  /** Founds a swarm if the node has none. After a failure, the next call tries again. */
  connect(): Promise<Member> {
    this.#starting ??= this.#start().catch((error) => {
      this.#starting = undefined;
      this.#failure = messageOf(error);
      throw error;
    });
    return this.#starting;
  }

  report(): SwarmReport {
    if (this.member) return this.member.report();
    const { dustBudget } = this.#context.options;
    const idle = this.#failure ? "failed" : "alone";
    const state = this.#starting ? "starting" : idle;
    const swarm = { open: this.isOpen, isFounder: state === "alone", addresses: [], peers: [], models: [] };
    return {
      swarm: { state, error: this.#failure, ...swarm },
      dust: { budgetPerMinute: dustBudget, budgetLeft: dustBudget, accounts: [] },
    };
  }

  async stop(): Promise<void> {
    await (await this.#starting?.catch(() => undefined))?.stop();
  }

  async #start(): Promise<Member> {
    const { signal } = this.#context;
    signal.throwIfAborted();
    const member = await (await import("./member.js")).Member.start(this.#context);
    // Peers should go elsewhere while the front doors drain.
    signal.addEventListener("abort", () => void member.withdraw());
    this.member = member;
    return member;
  }
}

/** A port that the operator named should fail the start, not the first invite or a rejoin in the background. */
async function checkCanListen(host: string, port: number): Promise<void> {
  const server = createServer((socket) => socket.destroy()).listen(port, host);
  await once(server, "listening").catch((cause) => {
    const reason =
      cause.code === "EADDRINUSE" ? "the port is in use; choose another with --p2p-port" : messageOf(cause);
    throw new PollenError("UNAVAILABLE", `cannot listen for peers on ${host}:${port}: ${reason}`, { cause });
  });
  await once(server.close(), "close");
}
