import type { AddressInfo } from "node:net";
import { PollenError, toPollenError } from "@pollen-ml/core";
import { httpGuard } from "@pollen-ml/http-guard";
import fastify, { type FastifyError, type FastifyInstance } from "fastify";
import { TRITON_HTTP_STATUS } from "../../protocol/index.js";
import type { Listener, ServerOptions } from "../options.js";

const REQUEST_TIMEOUT_MS = 300_000;
const MAX_NAME_LENGTH = 1024;
const IDLE_SWEEP_MS = 20;

/** A guarded server that reports errors as Triton does. */
export function createApp({ token, allowedHosts }: ServerOptions): FastifyInstance {
  const app = fastify({
    requestTimeout: REQUEST_TIMEOUT_MS,
    routerOptions: { maxParamLength: MAX_NAME_LENGTH, ignoreTrailingSlash: true },
  });
  app.register(httpGuard, { token, allowedHosts });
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
