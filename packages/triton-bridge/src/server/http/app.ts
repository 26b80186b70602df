import type { AddressInfo } from "node:net";
import { createSecureContext } from "node:tls";
import { invalidArgument, messageOf, PollenError, toPollenError } from "@pollen-ml/core";
import { httpGuard } from "@pollen-ml/http-guard";
import fastify, { type FastifyError, type FastifyInstance } from "fastify";
import { HEADER_LENGTH, TRITON_HTTP_STATUS } from "../../protocol/index.js";
import type { Listener, ServerOptions, ServerTlsOptions } from "../options.js";

const REQUEST_TIMEOUT_MS = 300_000;
const MAX_NAME_LENGTH = 1024;
const IDLE_SWEEP_MS = 20;
const PREFLIGHT_SECONDS = 600;

function httpsOptions({ cert, key, clientCa: ca }: ServerTlsOptions) {
  try {
    createSecureContext({ cert, key, ca });
  } catch (cause) {
    throw invalidArgument(`TLS needs a certificate and its key, both as PEM: ${messageOf(cause)}`, { cause });
  }
  return { cert, key, ca, requestCert: ca !== undefined };
}

/** A guarded server that reports errors as Triton does. */
export function createApp(options: ServerOptions): FastifyInstance {
  const { token, allowedHosts, allowedOrigins = [], tls } = options;
  const app = fastify({
    ...(tls && { https: httpsOptions(tls) }),
    requestTimeout: REQUEST_TIMEOUT_MS,
    routerOptions: { maxParamLength: MAX_NAME_LENGTH, ignoreTrailingSlash: true },
  });
  if (allowedOrigins.length > 0) {
    // Before the guard, because a preflight request carries no token.
    app.register(import("@fastify/cors"), {
      origin: allowedOrigins.map((origin) => (URL.canParse(origin) ? new URL(origin).origin : origin)),
      exposedHeaders: [HEADER_LENGTH],
      maxAge: PREFLIGHT_SECONDS,
    });
  }
  app.register(httpGuard, { token, allowedHosts, allowedOrigins });
  app.setErrorHandler((error: FastifyError, _request, reply) => {
    const { code, message } = toPollenError(error);
    const fastifyStatus = error instanceof PollenError ? undefined : error.statusCode;
    reply.code(fastifyStatus ?? TRITON_HTTP_STATUS[code]).send({ error: message });
  });
  return app;
}

export async function listen(app: FastifyInstance, host: string, port: number): Promise<Listener> {
  await app.listen({ host, port });
  return {
    port: (app.server.address() as AddressInfo).port,
    async stop(deadline) {
      // A kept-alive connection would hold the server open long after its last reply.
      const sweep = setInterval(() => {
        if (deadline.aborted) app.server.closeAllConnections();
        else app.server.closeIdleConnections();
      }, IDLE_SWEEP_MS);
      await app.close().finally(() => clearInterval(sweep));
    },
  };
}
