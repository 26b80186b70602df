import { invalidArgument, MAX_TIMER_MS, messageOf, PollenError } from "@pollen-ml/core";
import { isLoopback } from "@pollen-ml/http-guard";
import type { ModelRegistry } from "@pollen-ml/model-runtime";
import type { Registry } from "prom-client";
import { Control } from "./control.js";
import { TraceSettings } from "./extensions/trace-settings.js";
import { hostAndPort, listenGrpc } from "./grpc/server.js";
import { createApp, listen } from "./http/app.js";
import { BodyReader } from "./http/body.js";
import { addRoutes } from "./http/routes.js";
import { createMetrics } from "./metrics.js";
import type { Listener, ServerOptions } from "./options.js";

export interface TritonServer {
  /** Each as `host:port`. */
  readonly addresses: { readonly http: string; readonly grpc: string; readonly metrics: string };
  /** What `/metrics` reports. Register further metrics here. */
  readonly metrics: Registry;
  /** Stops listening and lets requests in flight end, for 30 s at most by default. The models stay loaded. */
  stop(options?: { readonly timeoutMs?: number }): Promise<void>;
}

/** Serves a registry's models to Triton clients over HTTP and gRPC, with Prometheus metrics. */
export async function startServer(
  registry: ModelRegistry,
  options: ServerOptions = {},
): Promise<TritonServer> {
  const { host = "127.0.0.1", httpPort = 8000, grpcPort = 8001, metricsPort = 8002 } = options;
  if (!isLoopback(host) && !options.token) throw invalidArgument(`serving on ${host} needs a token`);
  const metrics = createMetrics(registry);

  const httpApp = createApp(options);
  const metricsApp = createApp({ ...options, allowedOrigins: [] });
  const control = new Control(registry, options, await TraceSettings.open(registry, options.trace));
  httpApp.register(async (scope) =>
    addRoutes(scope, registry, control, new BodyReader(options.maxRequestBytes)),
  );
  for (const plugin of options.plugins ?? []) httpApp.register(plugin);
  metricsApp.get("/metrics", (_, reply) => {
    reply.type(metrics.contentType);
    return metrics.metrics();
  });

  const listeners: Listener[] = [];
  async function open(name: string, port: number, start: () => Promise<Listener>): Promise<string> {
    const listener = await start().catch((cause) => {
      const reason = /EADDRINUSE/.test(cause.message) ? "the port is in use" : messageOf(cause);
      throw new PollenError("UNAVAILABLE", `cannot serve ${name} on ${hostAndPort(host, port)}: ${reason}`, {
        cause,
      });
    });
    listeners.push(listener);
    return hostAndPort(host, listener.port);
  }
  const stop: TritonServer["stop"] = async ({ timeoutMs = 30_000 } = {}) => {
    const deadline = AbortSignal.timeout(Math.min(timeoutMs, MAX_TIMER_MS));
    await Promise.all(listeners.splice(0).map((listener) => listener.stop(deadline)));
    await control.stop();
  };

  try {
    const addresses = {
      http: await open("HTTP", httpPort, () => listen(httpApp, host, httpPort)),
      grpc: await open("gRPC", grpcPort, () =>
        listenGrpc(registry, control, hostAndPort(host, grpcPort), options),
      ),
      metrics: await open("metrics", metricsPort, () => listen(metricsApp, host, metricsPort)),
    };
    return { addresses, metrics, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
