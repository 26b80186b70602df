import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import fastifyPlugin from "fastify-plugin";
import { HostPolicy, isLoopback } from "./hosts.js";
import { OriginPolicy } from "./origins.js";
import { Refusal } from "./refusal.js";
import { bearerToken, createTokenCheck } from "./token.js";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route needs no token. Host and Origin are still checked. */
    public?: boolean;
  }
}

export interface HttpGuardOptions {
  /** When set, every route needs it as `Authorization: Bearer TOKEN`, unless its config says `public`. */
  readonly token?: string;
  /** Names to answer to besides loopback ones, such as a reverse proxy's. `*` is any name. */
  readonly allowedHosts?: readonly string[];
  /** Origins of web pages that may call the server, besides its own. */
  readonly allowedOrigins?: readonly string[];
  /** Looks for the token elsewhere, such as in a cookie, when the request has no bearer token. */
  readonly findToken?: (request: FastifyRequest) => string | undefined;
}

async function guard(app: FastifyInstance, options: HttpGuardOptions): Promise<void> {
  const hosts = new HostPolicy(options.allowedHosts ?? []);
  const origins = new OriginPolicy(options.allowedOrigins ?? []);
  const isToken = options.token === undefined ? undefined : createTokenCheck(options.token);

  app.server.on("listening", () => {
    const bound = app.server.address();
    if (typeof bound === "object" && bound && !isLoopback(bound.address)) hosts.openToNetwork(!!isToken);
  });

  function inspect(request: FastifyRequest): Refusal | undefined {
    const { headers } = request.raw;
    // Browsers always name the host. HTTP/1.0 health checks may not.
    const host = headers.host ?? (headers[":authority"] as string | undefined);
    if (host !== undefined && !hosts.allows(host)) {
      return new Refusal("host", `this server does not answer to the host '${host}' (allowedHosts)`);
    }
    if (!origins.allows(request.raw)) {
      const page = headers.origin ?? "another site";
      return new Refusal("origin", `a page from ${page} may not call this server (allowedOrigins)`);
    }
    if (!isToken) return undefined;
    const given = bearerToken(headers.authorization) ?? options.findToken?.(request);
    if (isToken(given) || request.routeOptions.config?.public) return undefined;
    return given
      ? new Refusal("wrong-token", "the token is wrong")
      : new Refusal("missing-token", "a token is needed: send it as 'Authorization: Bearer TOKEN'");
  }

  app.addHook("onRequest", (request, reply, done) => {
    const refusal = inspect(request);
    if (refusal) prepareReply(request, reply, refusal);
    done(refusal);
  });
}

function prepareReply({ raw }: FastifyRequest, reply: FastifyReply, refusal: Refusal): void {
  if (refusal.code === "UNAUTHENTICATED") reply.header("www-authenticate", "Bearer");
  // Node lets go of a socket that asked for an upgrade, so nothing else would close it.
  if (raw.headers.upgrade !== undefined) {
    reply.header("connection", "close").raw.once("finish", () => raw.socket.destroySoon?.());
  }
}

/** Checks Host, Origin and the token on every request, WebSocket upgrades and unknown paths included. */
export const httpGuard = fastifyPlugin(guard, { name: "@pollen-ml/http-guard", fastify: "5.x" });
