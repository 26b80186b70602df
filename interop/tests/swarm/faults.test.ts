import { execFile } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { Network } from "../../support/namespaces.js";
import { pollenCommand, repositoryRoot } from "../../support/paths.js";
import { startPollen } from "../../support/pollen.js";
import { startWorker } from "./commands.js";

const MODELS = join(repositoryRoot, "examples/models");
const PATIENCE_MS = 90_000;

test("five nodes under load give no failed or wrong answer through kills, a freeze and a partition", {
  retry: 0,
}, async () => {
  const network = await Network.create(5);
  onTestFinished(() => network.stop());
  async function start(index, args, dataDir) {
    const { prefix } = network.hosts[index];
    const node = await startPollen([...args, "--p2p-host", Network.addressOf(index)], { prefix, dataDir });
    onTestFinished(() => node.service.stop("SIGKILL").then(node.stop));
    const run = async (...words) => {
      const line = [...prefix.slice(1), pollenCommand, ...words, "--data-dir", node.dataDir];
      return (await promisify(execFile)(prefix[0], line)).stdout.trim();
    };
    return { ...node, run };
  }

  // Nodes 0 to 2 have the model, and 0 is the founder. The callers are at 3 and 4.
  const nodes = [await start(0, [MODELS])];
  const joining = ["--join", await nodes[0].run("invite")];
  nodes.push(
    ...(await Promise.all(
      [1, 2, 3, 4].map((index) => start(index, index < 3 ? [MODELS, ...joining] : joining)),
    )),
  );
  const ids = await Promise.all(
    nodes.slice(0, 3).map(async ({ run }) => JSON.parse(await run("status", "--json")).swarm.peerId),
  );
  const gateways = [3, 4].map((index) =>
    startWorker(join(import.meta.dirname, "load.ts"), network.hosts[index].prefix),
  );
  onTestFinished(() => Promise.all(gateways.map((gateway) => gateway.stop())));
  await Promise.all(gateways.map((gateway, index) => gateway.call("start", { http: nodes[3 + index].http })));

  /** Waits until each gateway has had new answers from each of its list of nodes, with no fault so far. */
  async function expectAnswers(stage, ...servers) {
    const deadline = Date.now() + PATIENCE_MS;
    const watch = async (gateway, index) => {
      const counts = async () => {
        const { faults, replicas } = await gateway.call("report");
        expect(faults, stage).toEqual([]);
        expect(Date.now(), `${stage}: ${JSON.stringify(replicas)}`).toBeLessThan(deadline);
        const answers = (node) => replicas.find(({ peerId }) => peerId === ids[node])?.requests ?? 0;
        return { good: (servers[index] ?? servers[0]).map(answers), replicas };
      };
      const before = await counts();
      for (let now = before; now.good.some((count, at) => count < before.good[at] + 8); now = await counts())
        await sleep(100);
    };
    await Promise.all(gateways.map(watch));
  }

  await expectAnswers("at the start", [0, 1, 2]);
  await nodes[0].service.stop("SIGKILL");
  await expectAnswers("the founder killed", [1, 2]);
  nodes[1].service.signal("SIGSTOP");
  await sleep(3000);
  await expectAnswers("another frozen", [2]);
  nodes[1].service.signal("SIGCONT");
  await nodes[2].service.stop("SIGKILL");
  await expectAnswers("that one thawed as the last is killed", [1]);
  for (const index of [0, 2]) nodes[index] = await start(index, [MODELS], nodes[index].dataDir);
  await expectAnswers("both restarted", [0, 1, 2]);

  network.partition([0, 3]);
  await sleep(Number(process.env.PARTITION_SECONDS ?? 8) * 1000);
  await expectAnswers("partitioned", [0], [1, 2]);
  network.heal();
  await nodes[0].service.stop("SIGKILL");
  await expectAnswers("healed as the island's only replica is killed", [1, 2]);
});
