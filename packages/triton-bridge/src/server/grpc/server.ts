import { isIPv6 } from "node:net";
import { promisify } from "node:util";
import { ServerCredentials, ServerInterceptingCall, type ServerInterceptor } from "@grpc/grpc-js";
import { PollenError } from "@pollen-ml/core";
import { createBearerCheck } from "@pollen-ml/http-guard";
import type { ModelRegistry } from "@pollen-ml/model-runtime";
import { inferenceService } from "../../protocol/index.js";
import type { Control } from "../control.js";
import type { Listener, ServerOptions } from "../options.js";
import { grpcError } from "./errors.js";
import { controlHandlers, inferHandler } from "./handlers.js";
import { InferStream } from "./infer-stream.js";
import { createWideWindowServer } from "./wide-window-server.js";

const DEFAULT_MAX_MESSAGE_BYTES = 512 * 2 ** 20;
const MAX_CALLS_PER_CONNECTION = 1024;
const PUBLIC_PATHS = [inferenceService.ServerLive.path, inferenceService.ServerReady.path];

/** Refuses on the headers, before any of the message is kept. */
function requireToken(token: string): ServerInterceptor {
  const isAuthorised = createBearerCheck(token);
  return ({ path }, call) =>
    new ServerInterceptingCall(call, {
      start: (start) =>
        start({
          onReceiveMetadata(metadata, next) {
            if (PUBLIC_PATHS.includes(path) || isAuthorised(metadata.get("authorization")[0]?.toString())) {
              return next(metadata);
            }
            const message = "the token is missing or wrong: send it as 'authorization: Bearer TOKEN'";
            call.sendStatus(grpcError(new PollenError("UNAUTHENTICATED", message)));
          },
        }),
    });
}

export function hostAndPort(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

export async function listenGrpc(
  registry: ModelRegistry,
  control: Control,
  address: string,
  options: ServerOptions,
): Promise<Listener> {
  const server = createWideWindowServer({
    "grpc.enable_channelz": 0,
    "grpc.max_receive_message_length": options.maxRequestBytes ?? DEFAULT_MAX_MESSAGE_BYTES,
    "grpc.max_concurrent_streams": MAX_CALLS_PER_CONNECTION,
    interceptors: options.token === undefined ? [] : [requireToken(options.token)],
  });
  const streams = new Set<InferStream>();
  server.addService(inferenceService, {
    ...controlHandlers(control),
    ModelInfer: inferHandler(registry),
    ModelStreamInfer(call: ConstructorParameters<typeof InferStream>[0]) {
      const stream = new InferStream(call, registry);
      streams.add(stream);
      call.on("cancelled", () => streams.delete(stream));
    },
  });

  return {
    port: await promisify(server.bindAsync).call(server, address, ServerCredentials.createInsecure()),
    stop: (deadline) =>
      new Promise((resolve) => {
        server.tryShutdown(() => resolve());
        for (const stream of streams)
          stream.finish(new PollenError("UNAVAILABLE", "the server is shutting down"));
        deadline.addEventListener("abort", () => server.forceShutdown());
      }),
  };
}
