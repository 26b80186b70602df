import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFailed, onTestFinished, test, vi } from "vitest";
import { Random } from "../../support/random.js";
import { startCluster } from "./cluster.js";
import { byQuarter, footprintOf } from "./footprint.js";

const SECONDS = Number(process.env.SOAK_SECONDS ?? 45);
const SEED = Number(process.env.SEED ?? 1);
const GRANT = 1e9;
const PATIENCE = { timeout: 120_000, interval: 250 };
const EVERY_KIND = ["http", "grpc", "bids", "embeddings", "chat", "jobs"];
const COPIES = {
  add_sub: 2,
  embedder: 2,
  "talker-layers-0-4": 1,
  "talker-layers-0-2": 1,
  "talker-layers-2-4": 1,
};
/** How far the last quarter of a node's life may lie above the second. A short life is all warm-up. */
const GROWTH = { mebibytes: SECONDS < 600 ? 200 : 64, descriptors: 16, threads: 8 };

const sum = (values) => values.reduce((total, value) => total + value, 0);
const ask = (hosts, command, args) => Promise.all(hosts.map(({ callers }) => callers.call(command, args)));

/** Waits until every node has all its peers and every copy of each model in use. */
function expectWhole(hosts) {
  return vi.waitFor(async () => {
    for (const { swarm, languageModels } of await ask(hosts, "status")) {
      expect(swarm.peers.filter(({ connected, banned }) => connected && !banned)).toHaveLength(2);
      const copies = swarm.models.map(({ name, replicas }) => [
        name,
        replicas.filter(({ banned }) => !banned).length,
      ]);
      expect(Object.fromEntries(copies)).toMatchObject(COPIES);
      expect(languageModels).toMatchObject([{ missing: "" }]);
    }
  }, PATIENCE);
}

/** Waits for a new answer of each kind at each node, with no fault so far. */
async function expectAnswers(hosts) {
  const before = await ask(hosts, "report");
  const isNew = ({ answered }, index) =>
    Object.entries(answered).every(([kind, count]) => count > before[index].answered[kind]);
  await vi.waitUntil(async () => {
    const reports = await ask(hosts, "report");
    expect(reports.map(({ faults }) => faults)).toEqual(hosts.map(() => []));
    return reports.every(isNew);
  }, PATIENCE);
}

/** Each breaks something at one host and mends it. Only that host's own callers may see a request fail. */
function disturbances({ hosts, network }, random) {
  async function whileOut(host, excused, begin, end) {
    const others = hosts.filter((other) => other !== host);
    await Promise.all([ask([host], "excuse", { kinds: excused }), ask(others, "excuse", { kinds: [] })]);
    await begin();
    await expectAnswers(others);
    await end();
  }
  const stop = (host, signal) =>
    whileOut(
      host,
      EVERY_KIND,
      async () => {
        await host.node.service.stop(signal);
        if (signal === "SIGTERM") expect(host.node.service.process.exitCode).toBe(0);
      },
      () => host.start(),
    );
  return {
    kill: (host) => stop(host, "SIGKILL"),
    restart: (host) => stop(host, "SIGTERM"),
    partition: (host) =>
      whileOut(
        host,
        host.role.needsPeers,
        async () => {
          network.partition([host.index]);
          await sleep(3000 + random.below(SECONDS * 25));
        },
        () => network.heal(),
      ),
    async reload(host) {
      for (const model of host.role.models) await host.callers.call("reload", { model });
    },
  };
}

test("three nodes under mixed load lose nothing through kills, restarts, partitions and reloads", {
  retry: 0,
  timeout: (SECONDS + 900) * 1000,
}, async () => {
  const random = new Random(SEED);
  const cluster = await startCluster();
  const { hosts } = cluster;
  const [sellers, bidder] = [hosts.slice(0, 2), hosts[2]];
  const history = [];
  onTestFailed(() => {
    const logs = hosts.map(
      ({ index, node }) =>
        `node ${index}:\n${node.service.output
          .match(/^\{"level".*\n/gm)
          ?.slice(-10)
          .join("")}`,
    );
    console.log([`seed ${SEED}: ${history.join(", ")}`, ...logs].join("\n"));
  });

  await expectWhole(hosts);
  const { peerId } = (await bidder.callers.call("status")).swarm;
  await ask(sellers, "operate", { path: "/pollen/dust/grant", body: { peer: peerId, amount: GRANT } });
  const references = await hosts[0].callers.call("references");
  expect(new Set(references.answers).size).toBeGreaterThan(1);
  for (const host of hosts)
    await host.callers.call("start", { seed: SEED * 10 + host.index, references, bids: host === bidder });

  const lives = new Map();
  const sampler = setInterval(() => {
    for (const { service } of hosts.map(({ node }) => node).filter(({ service }) => service.running))
      lives.set(service, [...(lives.get(service) ?? []), footprintOf(service.process.pid)]);
  }, 500);
  onTestFinished(() => clearInterval(sampler));

  // A restart hides a leak, so after the first quarter only one node is stopped.
  const unlucky = random.pick(hosts);
  const disturb = disturbances(cluster, random);
  const began = performance.now();
  const progress = () => (performance.now() - began) / 1000 / SECONDS;
  await expectAnswers(hosts);
  while (progress() < 1) {
    for (const kind of random.shuffled(Object.keys(disturb))) {
      const anyHost = random.pick(hosts);
      const host = progress() > 0.25 && ["kill", "restart"].includes(kind) ? unlucky : anyHost;
      history.push(`${kind} ${host.index} at ${Math.round(progress() * SECONDS)} s`);
      await disturb[kind](host);
      await expectWhole(hosts);
      await ask(hosts, "excuse", { kinds: [] });
      await expectAnswers(hosts);
      await sleep(random.below(SECONDS * 5));
    }
  }
  clearInterval(sampler);
  const seconds = Math.round(progress() * SECONDS);

  const reports = await ask(hosts, "finish");
  const { charged, inDoubt } = reports[bidder.index].dust;
  const accounts = (await ask(sellers, "status")).map(({ dust }) =>
    dust.accounts.find((account) => account.peerId === peerId),
  );
  const spent = sum(accounts.map((account) => account.spent));
  const survivors = hosts
    .filter((host) => host !== unlucky)
    .map(({ index, node }) => ({ index, ...byQuarter(lives.get(node.service)) }));

  const times = (kind) => `${kind} ${history.filter((entry) => entry.startsWith(kind)).length}`;
  const answers = (kind) => `${kind} ${sum(reports.map(({ answered }) => answered[kind] ?? 0))}`;
  const summary = [
    `${seconds} s with seed ${SEED}: ${Object.keys(disturb).map(times).join(", ")}`,
    `answers checked: ${EVERY_KIND.map(answers).join(", ")}`,
    `requests that failed at a stopped or cut-off node: ${sum(reports.map((each) => each.excusedFailures))}`,
    `jobs acknowledged, each run once with its log and output: ${sum(reports.map(({ jobs }) => jobs))}`,
    `dust: ${charged} reported to the caller, ${spent} in the ledgers, up to ${inDoubt} more allowed`,
    ...survivors.map(
      ({ index, mebibytes, descriptors, threads }) =>
        `node ${index}, by quarter: MiB ${mebibytes}; descriptors ${descriptors}; threads ${threads}`,
    ),
  ];
  console.log(summary.join("\n"));

  expect(reports.flatMap(({ faults }) => faults)).toEqual([]);
  for (const account of accounts) expect(account).toMatchObject({ granted: GRANT, held: 0 });
  expect(spent).toBeGreaterThanOrEqual(charged);
  expect(spent).toBeLessThanOrEqual(charged + inDoubt);
  for (const survivor of survivors) {
    for (const [measure, allowed] of Object.entries(GROWTH)) {
      const [, second, , last] = survivor[measure];
      expect(last - second, `growth in ${measure} at node ${survivor.index}`).toBeLessThanOrEqual(allowed);
    }
  }
});
