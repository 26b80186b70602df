import { isLoopback } from "@pollen-ml/http-guard";
import { ComputePool, ModelRegistry, OnDemandLoader, ResponseStore } from "@pollen-ml/model-runtime";
import { textRoutes } from "@pollen-ml/text-models";
import { ModelRepository, RepositoryWatcher } from "@pollen-ml/triton-bridge/repository";
import type { TritonServer } from "@pollen-ml/triton-bridge/server";
import type { FastifyPluginAsync } from "fastify";
import type { Logger } from "pino";
import type { ServeOptions } from "../commands/serve.js";
import { DataDirectory } from "../data-directory.js";
import type { Dashboard } from "../job/dashboard.js";
import { nodeStatus, STATUS_PATH } from "../status/report.js";
import { NodeSwarm } from "../swarm/node-swarm.js";
import { operatorRoutes } from "../swarm/routes.js";
import { loadModels } from "./load-models.js";
import { resolveSource } from "./sources.js";
import { stopModels } from "./stop-models.js";
import { tritonOptions } from "./triton-options.js";

export const INFERENCE_TOKEN_FILE = "inference-token";

export interface Node {
  readonly options: ServeOptions;
  readonly dataDirectory: DataDirectory;
  readonly registry: ModelRegistry;
  readonly server: TritonServer;
  readonly dashboard: Dashboard;
  readonly swarm: NodeSwarm;
  /** Present when inference needs one. */
  readonly token: string | undefined;
}

export interface Lifetime {
  /** Aborts when the node is asked to stop. */
  readonly signal: AbortSignal;
  /** Registers what undoes a step of the start. These run in reverse order, also when the start fails. */
  onStop(stop: () => unknown): void;
}

/** Wires the packages into a running node. */
export async function startNode(options: ServeOptions, log: Logger, lifetime: Lifetime): Promise<Node> {
  const dataDirectory = new DataDirectory(options.dataDir);
  lifetime.onStop(await dataDirectory.claim());

  const serverOptions = await tritonOptions(options);
  const pool = new ComputePool({ threads: options.threads, memoryBytes: options.modelMemoryBytes });
  const context = {
    pool,
    responses: new ResponseStore(options.responseCacheBytes),
    device: options.device,
    precision: options.precision,
    pooling: options.pooling,
    blocks: options.blocks,
    blocksMemory: options.blocksMemory,
    cacheMemory: options.cacheMemory,
    swarm: (): NodeSwarm => swarm,
    log,
  };
  const sources = await Promise.all(options.models.map((argument) => resolveSource(argument, context)));
  const registry = new ModelRegistry(sources);
  lifetime.onStop(() => stopModels(registry));
  const swarm = new NodeSwarm({ options, dataDirectory, registry, log, signal: lifetime.signal });
  lifetime.onStop(() => swarm.stop());

  if (options.modelControlMode === "on-demand") registry.loader = new OnDemandLoader(registry, pool);
  for (const source of options.modelControlMode === "poll" ? sources : []) {
    if (!(source instanceof ModelRepository)) continue;
    const watcher = new RepositoryWatcher(source, registry, {
      intervalMs: options.repositoryPollSecs * 1000,
      onChange: (message) => log.info(message),
      onWarning: (message) => log.warn(message),
    });
    await watcher.start();
    lifetime.onStop(() => watcher.stop());
  }

  // Models load on their own threads while the servers' code is read.
  let loaded = false;
  const loading = loadModels(registry, sources, options, log, lifetime.signal);
  const loadingEnded = loading.catch(() => {});
  lifetime.onStop(() => loadingEnded);

  const status = () => nodeStatus(registry, pool, swarm.report());
  const statusRoute: FastifyPluginAsync = async (app) => void app.get(STATUS_PATH, status);
  const token =
    options.token ?? (isLoopback(options.host) ? undefined : dataDirectory.secret(INFERENCE_TOKEN_FILE));
  const { BodyReader, startServer } = await import("@pollen-ml/triton-bridge/server");
  const bodies = new BodyReader(options.maxRequestBytes);
  const server = await startServer(registry, {
    ...serverOptions,
    log,
    device: options.device,
    host: options.host,
    httpPort: options.httpPort,
    grpcPort: options.grpcPort,
    metricsPort: options.metricsPort,
    token,
    allowedHosts: options.allowedHost,
    maxRequestBytes: options.maxRequestBytes,
    isReady: () => loaded,
    plugins: [textRoutes(registry, { readBody: (request) => bodies.read(request) }), statusRoute],
  });
  lifetime.onStop(() => server.stop());
  (await import("../swarm/metrics.js")).addSwarmMetrics(server.metrics, () => swarm.report());

  const { http, grpc, metrics } = server.addresses;
  const { startDashboard } = await import("../job/dashboard.js");
  const dashboard = await startDashboard(options, {
    dataDirectory,
    log,
    allowedHosts: options.allowedHost,
    inference: { http, grpc, token, secure: serverOptions.tls !== undefined },
    registry,
    status,
    routes: operatorRoutes(swarm),
  });
  lifetime.onStop(() => dashboard.stop());

  const secure = options.tlsCert ? "s" : "";
  dataDirectory.writeRecord({
    http: `http${secure}://${reachable(http)}`,
    grpc: `grpc${secure}://${reachable(grpc)}`,
    metrics: `http${secure}://${reachable(metrics)}/metrics`,
    token,
    dashboard: { url: dashboard.url, token: dashboard.token },
  });
  await swarm.start(loading);
  loaded = true;
  return { options, dataDirectory, registry, server, dashboard, swarm, token };
}

/** The address at which this machine reaches a listener, which may be bound to every interface. */
export function reachable(address: string): string {
  return address.replace(/^(0\.0\.0\.0|\[::\]):/, "127.0.0.1:");
}
