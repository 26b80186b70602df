import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { writeTinyDecoder } from "../../../packages/text-models/test/generation/tiny-decoder.js";
import { writeTinyModel } from "../../../packages/text-models/test/tiny-model.js";
import { type Namespace, Network } from "../../support/namespaces.js";
import { repositoryRoot } from "../../support/paths.js";
import { type RunningPollen, startPollen } from "../../support/pollen.js";
import type { Agent } from "../hivemind/agent.js";
import { startWorker } from "../swarm/commands.js";

/** Fixed, so that callers find a node that has restarted. Each namespace has its own. */
const PORTS = "--http-port 8000 --grpc-port 8001 --dashboard-port 8265 --p2p-port 4001".split(" ");

interface Role {
  readonly args: readonly string[];
  /** Its own models. */
  readonly models: readonly string[];
  /** The kinds of request that need another node. */
  readonly needsPeers: readonly string[];
}

/** One node and its callers, in a namespace. */
export class Host {
  readonly callers: Agent;
  node!: RunningPollen;

  constructor(
    readonly index: number,
    readonly role: Role,
    private readonly namespace: Namespace,
    private readonly folder: string,
  ) {
    this.callers = startWorker(join(import.meta.dirname, "callers.ts"), namespace.prefix);
  }

  async start(...extra: string[]): Promise<void> {
    const dataDir = join(this.folder, `node-${this.index}`);
    const control = ["--model-control-mode", "explicit", "--load-model", "*"];
    this.node = await startPollen(
      [...this.role.args, ...control, ...PORTS, "--p2p-host", Network.addressOf(this.index), ...extra],
      { prefix: this.namespace.prefix, dataDir, env: { HF_ASSETS_CACHE: join(this.folder, "graphs") } },
    );
  }

  async stop(): Promise<void> {
    await Promise.all([this.callers.stop(), this.node?.service.stop("SIGKILL")]);
  }
}

/** Three nodes, any two of which hold every model. Node 0 is the founder, and node 2 bids. */
export async function startCluster(): Promise<{ network: Network; hosts: Host[] }> {
  const folder = mkdtempSync(join(tmpdir(), "pollen-soak-"));
  const sums = join(repositoryRoot, "examples/models");
  const embedder = writeTinyModel(join(folder, "embedder"));
  const talker = writeTinyDecoder(join(folder, "talker"), {});
  const roles: Role[] = [
    { args: [sums, talker], models: ["add_sub", "talker"], needsPeers: ["embeddings"] },
    {
      args: [sums, embedder, talker, "--blocks", "0:2"],
      models: ["add_sub", "embedder", "talker"],
      needsPeers: ["chat"],
    },
    {
      args: [embedder, talker, "--blocks", "2:4", "--dust-budget", "1000000"],
      models: ["embedder", "talker"],
      needsPeers: ["http", "grpc", "bids", "chat"],
    },
  ];
  const network = await Network.create(roles.length);
  const hosts = roles.map((role, index) => new Host(index, role, network.hosts[index], folder));
  onTestFinished(async () => {
    await Promise.all([...hosts.map((host) => host.stop()), network.stop()]);
    rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
  });

  async function startHost(host: Host, ...extra: string[]): Promise<void> {
    await host.start(...extra);
    await host.callers.call("attach", { dataDir: host.node.dataDir });
  }
  const [founder, ...others] = hosts;
  await startHost(founder);
  const operation = { path: "/pollen/swarm/invite", body: {} };
  const { invite } = await founder.callers.call<{ invite: string }>("operate", operation);
  await Promise.all(others.map((host) => startHost(host, "--join", invite)));
  return { network, hosts };
}
