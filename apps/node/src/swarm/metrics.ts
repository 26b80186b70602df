import { Counter, Gauge, type Registry } from "prom-client";
import type { SwarmReport } from "./status.js";

type Sample = readonly [labels: Record<string, string>, value: number];

interface Series {
  readonly help: string;
  readonly labelNames: readonly string[];
  read(report: SwarmReport): Sample[];
}

const byAccount = (help: string, field: "balance" | "held" | "granted" | "earned" | "spent"): Series => ({
  help,
  labelNames: ["peer"],
  read: ({ dust }) => dust.accounts.map((account) => [{ peer: account.peerId }, account[field]]),
});

const byReplica = (help: string, field: "requests" | "failures"): Series => ({
  help,
  labelNames: ["model", "version", "peer"],
  read: ({ swarm }) =>
    swarm.models.flatMap(({ name, version, replicas }) =>
      replicas.map((replica): Sample => [{ model: name, version, peer: replica.peerId }, replica[field]]),
    ),
});

const SERIES: Readonly<Record<string, Series>> = {
  pollen_swarm_peers: {
    help: "Peers that this node knows",
    labelNames: ["state"],
    read: ({ swarm }) =>
      [true, false].map((wanted) => [
        { state: wanted ? "connected" : "disconnected" },
        swarm.peers.filter(({ connected }) => connected === wanted).length,
      ]),
  },
  pollen_swarm_replicas: {
    help: "Copies of a model that are not banned",
    labelNames: ["model", "version"],
    read: ({ swarm }) =>
      swarm.models.map(({ name, version, replicas }) => [
        { model: name, version },
        replicas.filter(({ banned }) => !banned).length,
      ]),
  },
  pollen_swarm_requests_total: byReplica("Routed requests that a replica answered", "requests"),
  pollen_swarm_failures_total: byReplica("Routed requests that a replica failed", "failures"),
  pollen_dust_balance: byAccount("A peer's dust at this node", "balance"),
  pollen_dust_held: byAccount("The part of it that is held for requests", "held"),
  pollen_dust_granted_total: byAccount("Dust that the operator gave", "granted"),
  pollen_dust_earned_total: byAccount("Dust earned by serving this node", "earned"),
  pollen_dust_spent_total: byAccount("Dust charged for bids", "spent"),
  pollen_dust_budget_left: {
    help: "Dust that this node's callers may bid now",
    labelNames: [],
    read: ({ dust }) => [[{}, dust.budgetLeft]],
  },
};

/** Read at each scrape, so requests pay nothing. */
export function addSwarmMetrics(registry: Registry, report: () => SwarmReport): void {
  // A scrape collects all the series in one turn, so they share one report.
  let shared: SwarmReport | undefined;
  const latest = (): SwarmReport => {
    queueMicrotask(() => {
      shared = undefined;
    });
    shared ??= report();
    return shared;
  };
  for (const [name, { help, labelNames, read }] of Object.entries(SERIES)) {
    const Metric = name.endsWith("_total") ? Counter : Gauge;
    const collect = () => {
      metric.reset();
      for (const [labels, value] of read(latest())) metric.inc(labels, value);
    };
    const metric: Counter | Gauge = new Metric({ name, help, labelNames, registers: [registry], collect });
  }
}
