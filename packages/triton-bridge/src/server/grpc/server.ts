import { once } from "node:events";
import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { isIPv6 } from "node:net";
import { promisify } from "node:util";
import {
  type Server,
  ServerCredentials,
  type ServerDuplexStream,
  ServerInterceptingCall,
  type ServerInterceptor,
} from "@grpc/grpc-js";
import { PollenError } from "@pollen-ml/core";
import { createBearerCheck } from "@pollen-ml/http-guard";
import type { ModelRegistry } from "@pollen-ml/model-runtime";
import { inferenceService } from "../../protocol/index.js";
import type { Control } from "../control.js";
import { Intake } from "../intake.js";
import type { Listener, ServerOptions, ServerTlsOptions } from "../options.js";
import { grpcError } from "./errors.js";
import { controlHandlers } from "./handlers.js";
import { addHealth, healthService } from "./health.js";
import { InferStream } from "./infer-stream.js";
import { unaryHandler } from "./infer-unary.js";
import { InferenceCall } from "./inference-call.js";
import { createTensorServer } from "./tensor-server.js";

const DEFAULT_MAX_MESSAGE_BYTES = 512 * 2 ** 20;
/** For the other calls, unless callers may upload models. */
const MAX_CONTROL_BYTES = 64 * 2 ** 10;
const MAX_CALLS_PER_CONNECTION = 1024;
const PUBLIC_PATHS = [
  inferenceService.ServerLive,
  inferenceService.ServerReady,
  healthService.Check,
  healthService.Watch,
].map(({ path }) => path);

/** Refuses on the headers, before any of the message is kept. */
function requireToken(isAuthorised: (header: string | undefined) => boolean): ServerInterceptor {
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

/** Messages stay bytes here, so that the descriptors are built only when someone asks for them. */
function addReflection(server: Server): void {
  const same = (bytes: Buffer) => bytes;
  async function answer(call: ServerDuplexStream<Buffer, Buffer>): Promise<void> {
    try {
      const { reflect } = await import("./reflection.js");
      for await (const request of call.iterator({ destroyOnReturn: false })) {
        if (!call.write(reflect(request))) await once(call, "drain");
      }
      call.end();
    } catch (error) {
      call.emit("error", grpcError(error));
    }
  }
  for (const version of ["v1", "v1alpha"]) {
    server.register(
      `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`,
      answer,
      same,
      same,
      "bidi",
    );
  }
}

function credentialsOf(tls: ServerTlsOptions | undefined): ServerCredentials {
  if (!tls) return ServerCredentials.createInsecure();
  const clientCa = tls.clientCa === undefined ? null : Buffer.from(tls.clientCa);
  const pair = { cert_chain: Buffer.from(tls.cert), private_key: Buffer.from(tls.key) };
  return ServerCredentials.createSsl(clientCa, [pair], clientCa !== null);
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
  const { token, modelControl, maxRequestBytes = DEFAULT_MAX_MESSAGE_BYTES } = options;
  const isAuthorised = token === undefined ? undefined : createBearerCheck(token);
  const intake = new Intake(maxRequestBytes);
  const streams = new Set<InferStream>();
  const inferHandlers = new Map<string | undefined, (call: InferenceCall) => void>([
    [inferenceService.ModelInfer.path, unaryHandler(registry, control.extensions)],
    [
      inferenceService.ModelStreamInfer.path,
      (call) => {
        const stream = new InferStream(call, registry, control.extensions);
        streams.add(stream);
        stream.signal.addEventListener("abort", () => streams.delete(stream));
      },
    ],
  ]);
  /** An inference call without the right token or content type is left for grpc-js to refuse. */
  function takeInference(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): boolean {
    const handle = inferHandlers.get(headers[":path"]);
    if (!handle || !headers["content-type"]?.startsWith("application/grpc")) return false;
    if (isAuthorised && !isAuthorised(headers.authorization)) return false;
    handle(new InferenceCall(stream, headers, intake));
    return true;
  }

  const server = createTensorServer(
    {
      "grpc.enable_channelz": 0,
      "grpc.max_receive_message_length": modelControl === "explicit" ? maxRequestBytes : MAX_CONTROL_BYTES,
      "grpc.max_concurrent_streams": MAX_CALLS_PER_CONNECTION,
      interceptors: isAuthorised ? [requireToken(isAuthorised)] : [],
    },
    takeInference,
  );
  server.addService(inferenceService, controlHandlers(control));
  const endWatches = addHealth(server, () => control.serverReady());
  addReflection(server);

  return {
    port: await promisify(server.bindAsync).call(server, address, credentialsOf(options.tls)),
    stop: (deadline) =>
      new Promise((resolve) => {
        server.tryShutdown(() => resolve());
        endWatches();
        for (const stream of streams)
          stream.finish(new PollenError("UNAVAILABLE", "the server is shutting down"));
        deadline.addEventListener("abort", () => server.forceShutdown());
      }),
  };
}
