import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { JobSubmissionClient } from "@pollen-ml/job-dashboard/client";
import getPort from "get-port";
import { pollenCommand } from "./paths.js";
import { Service } from "./processes.js";
import { python } from "./python.js";

const TOKEN = "interop-token";
const START_TIMEOUT_MS = 120_000;

export interface JobsServer {
  readonly service: Service;
  readonly url: string;
  readonly client: JobSubmissionClient;
  /** Points Ray's CLI and SDK at this server. */
  readonly env: NodeJS.ProcessEnv;
  /** From the start of the process to the first answer of its Jobs API. */
  readonly startMs: number;
  stop(): Promise<void>;
}

/** A folder and an environment in which Ray stays on this machine. */
export function raySandbox(): { folder: string; env: NodeJS.ProcessEnv; remove(): void } {
  // Ray's socket paths are under this folder and must stay short.
  const folder = mkdtempSync(join(tmpdir(), "r-"));
  // Without this file, Ray's dashboard asks cloud metadata addresses where it runs.
  writeFileSync(join(folder, "ray_bootstrap_config.yaml"), "max_workers: 0\n");
  const env = {
    ...process.env,
    PATH: dirname(python("ray")) + delimiter + process.env.PATH,
    HOME: folder,
    RAY_TMPDIR: folder,
    RAY_AUTH_TOKEN: TOKEN,
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER: "0",
    RAY_USAGE_STATS_ENABLED: "0",
    // A head still reports that its usage statistics are off. This is no URL, so nothing is sent.
    RAY_USAGE_STATS_REPORT_URL: "nowhere",
    RAY_ADDRESS: undefined,
  };
  return { folder, env, remove: () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }) };
}

async function start(
  command: string,
  args: string[],
  port: number,
  env: NodeJS.ProcessEnv,
): Promise<JobsServer> {
  const url = `http://127.0.0.1:${port}`;
  const client = new JobSubmissionClient(url, { token: TOKEN });
  const started = performance.now();
  const service = new Service(command, args, { env });
  while (!(await client.listJobs({ limit: 1 }).catch(() => undefined))) {
    if (!service.running || performance.now() - started > START_TIMEOUT_MS) {
      await service.stop();
      throw new Error(`${command} did not start:\n${service.output}`);
    }
    await sleep(10);
  }
  const startMs = performance.now() - started;
  return {
    service,
    url,
    client,
    env: { ...env, RAY_API_SERVER_ADDRESS: url },
    startMs,
    stop: () => service.stop(),
  };
}

export async function startRay({
  env,
  folder,
}: {
  env: NodeJS.ProcessEnv;
  folder: string;
}): Promise<JobsServer> {
  const port = await getPort();
  const ports = [`--dashboard-port=${port}`, `--port=${await getPort()}`, "--dashboard-agent-listen-port=0"];
  const args = [
    "start",
    "--head",
    "--block",
    "--disable-usage-stats",
    "--node-ip-address=127.0.0.1",
    ...ports,
  ];
  const ray = await start(join(dirname(python("ray")), "ray"), args, port, env);
  // The dashboard answers some seconds before the agent that takes jobs is up.
  const log = join(folder, "ray/session_latest/logs/dashboard_agent.log");
  while (!(existsSync(log) && readFileSync(log, "utf8").includes("Dashboard agent http address"))) {
    if (!ray.service.running) throw new Error(`Ray ended:\n${ray.service.output}`);
    await sleep(100);
  }
  return ray;
}

/** `launcher` is a command that the node is started through. */
export async function startNode(
  { env }: { env: NodeJS.ProcessEnv },
  dataDir: string,
  args: string[] = [],
  launcher: string[] = [],
): Promise<JobsServer & { inferenceUrl(): string }> {
  const port = await getPort();
  const freePorts = ["HTTP", "GRPC", "METRICS", "P2P"].map((name) => [`POLLEN_${name}_PORT`, "0"]);
  const [command, ...rest] = [...launcher, process.execPath, pollenCommand, "serve", "--data-dir", dataDir];
  const nodeEnv = { ...env, ...Object.fromEntries(freePorts) };
  const server = await start(command, [...rest, `--dashboard-port=${port}`, ...args], port, nodeEnv);
  await server.service.waitForOutput(/Pollen is ready/);
  return { ...server, inferenceUrl: () => JSON.parse(readFileSync(join(dataDir, "node.json"), "utf8")).http };
}
