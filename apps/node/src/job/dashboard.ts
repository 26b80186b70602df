import type { AddressInfo } from "node:net";
import { hostname } from "node:os";
import { delimiter, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, PollenError } from "@pollen-ml/core";
import {
  type JobDashboardOptions,
  JobManager,
  jobDashboard,
  SERVER_OPTIONS,
  tokenFromEnvironment,
} from "@pollen-ml/job-dashboard";
import type { ModelRegistry } from "@pollen-ml/model-runtime";
import Fastify, { type FastifyInstance } from "fastify";
import type { Logger } from "pino";
import type { DataDirectory } from "../data-directory.js";
import type { NodeStatus } from "../status/report.js";
import { type DashboardFlags, DEFAULT_DASHBOARD_PORT } from "./flags.js";
import { pageRoutes } from "./pages/routes.js";

const TOKEN_FILE = "jobs-token";
const PAGE_FOLDER = fileURLToPath(new URL("../web", import.meta.url));
/** A Ray cluster or another node on this machine may have the usual port. */
const FURTHER_PORTS = 50;

export interface DashboardContext extends Required<Pick<JobDashboardOptions, "routes">> {
  readonly allowedHosts?: readonly string[];
  readonly registry: ModelRegistry;
  status(): Promise<NodeStatus>;
  readonly dataDirectory: DataDirectory;
  readonly log: Logger;
  /** Where inference listens, as HOST:PORT, and its token. */
  readonly inference: {
    readonly http: string;
    readonly grpc: string;
    readonly token?: string;
    readonly secure?: boolean;
  };
}

export interface Dashboard {
  /** As this machine reaches it. */
  readonly url: string;
  readonly token: string;
  /** What a user needs to get in. */
  readonly instructions: readonly string[];
  /** Running jobs carry on, and the next start picks them up. */
  stop(): Promise<void>;
}

export async function startDashboard(flags: DashboardFlags, context: DashboardContext): Promise<Dashboard> {
  const { dataDirectory, log, allowedHosts, registry, status, routes } = context;
  const givenToken = tokenFromEnvironment();
  const token = givenToken ?? dataDirectory.secret(TOKEN_FILE);
  const manager = new JobManager({
    dataDirectory: dataDirectory.file("jobs"),
    local: { cpus: flags.jobCpus, memoryBytes: flags.jobMemory, resources: flags.jobResources },
    ray: flags.rayAddress ? { address: flags.rayAddress } : undefined,
    maxRunning: flags.maxRunningJobs,
    maxLogBytes: flags.maxJobLog,
    retention: { maxJobs: flags.keepJobs, maxAgeDays: flags.keepJobDays },
    webhook: flags.jobWebhook,
    allowJobWebhooks: flags.allowJobWebhooks,
    variables: nodeVariables(flags, context),
    onError: (error) => log.warn(`jobs: ${messageOf(error)}`),
  });
  const app = Fastify(SERVER_OPTIONS).register(jobDashboard, {
    manager,
    token,
    allowedHosts,
    pageFolder: PAGE_FOLDER,
    routes: async (scope) => void scope.register(routes).register(pageRoutes(registry, status)),
  });
  const stop = () => app.close().finally(() => manager.close());
  try {
    const url = await listen(app, flags, log);
    const instructions = givenToken
      ? [`export RAY_API_SERVER_ADDRESS=${url}`]
      : [`export RAY_API_SERVER_ADDRESS=${url} RAY_AUTH_TOKEN=${token}`, `sign in at ${url}/#token=${token}`];
    return { url, token, instructions, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

const withHost = (address: string, host: string) => address.replace(/^(0\.0\.0\.0|\[::\]):/, `${host}:`);

/** How a job finds its node. A cluster's machines get neither our paths nor the token. */
function nodeVariables({ rayAddress }: DashboardFlags, { inference, dataDirectory }: DashboardContext) {
  const host = rayAddress ? hostname() : "127.0.0.1";
  return {
    POLLEN_URL: `${inference.secure ? "https" : "http"}://${withHost(inference.http, host)}`,
    POLLEN_GRPC_ADDRESS: withHost(inference.grpc, host),
    ...(!rayAddress && { POLLEN_DATA_DIR: dataDirectory.path }),
    // So that a job can run `pollen`, also where the node was started by its path.
    ...(!rayAddress && {
      PATH: [process.env.PATH, dirname(process.argv[1])].filter(Boolean).join(delimiter),
    }),
    ...(!rayAddress && inference.token && { POLLEN_TOKEN: inference.token }),
  };
}

async function listen(app: FastifyInstance, flags: DashboardFlags, log: Logger): Promise<string> {
  const { dashboardHost: host, dashboardPort } = flags;
  const first = dashboardPort ?? DEFAULT_DASHBOARD_PORT;
  await app.ready();
  for (let port = first; ; port++) {
    try {
      await app.listen({ host, port });
      if (port > first) log.warn(`port ${first} is in use, so jobs are on port ${port}`);
      const { address, family, port: bound } = app.server.address() as AddressInfo;
      return `http://${withHost(`${family === "IPv6" ? `[${address}]` : address}:${bound}`, "127.0.0.1")}`;
    } catch (error) {
      const inUse = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
      if (inUse && dashboardPort === undefined && port < first + FURTHER_PORTS) continue;
      const reason = inUse ? "it is in use; choose another with --dashboard-port" : messageOf(error);
      throw new PollenError("UNAVAILABLE", `the dashboard cannot listen on ${host}:${port}: ${reason}`);
    }
  }
}
