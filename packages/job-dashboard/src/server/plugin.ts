import websocket from "@fastify/websocket";
import { invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import { httpGuard } from "@pollen-ml/http-guard";
import type { FastifyInstance, FastifyPluginAsync, FastifyServerOptions } from "fastify";
import type { JobManager } from "../jobs/manager.js";
import { sendError } from "./errors.js";
import { outputRoutes, packageRoutes } from "./file-routes.js";
import { firstRoutes } from "./first-routes.js";
import { jobRoutes } from "./job-routes.js";
import { logRoutes } from "./log-routes.js";
import { pageRoutes } from "./page-routes.js";
import { findToken, signInRoutes } from "./sign-in.js";

export interface JobDashboardOptions {
  readonly manager: JobManager;
  /** Jobs run shell commands, so there is always one. */
  readonly token: string;
  readonly allowedHosts?: readonly string[];
  readonly allowedOrigins?: readonly string[];
  /** A build of the page with further sections, in place of the one in this package. */
  readonly pageFolder?: string;
  /** Further routes, behind the same checks. */
  readonly routes?: FastifyPluginAsync;
}

/** For `Fastify()`. Ids and wheel names may be longer than its default allows, and a stop waits for no download. */
export const SERVER_OPTIONS = {
  routerOptions: { maxParamLength: 1000 },
  forceCloseConnections: true,
} satisfies FastifyServerOptions;

/** Ray's Jobs API, our additions to it and the page. Closing the server leaves the manager open. */
export async function jobDashboard(app: FastifyInstance, options: JobDashboardOptions): Promise<void> {
  const { manager, token, allowedHosts, allowedOrigins } = options;
  if (!token) throw invalidArgument("the job dashboard needs a token");
  app.setErrorHandler(sendError);
  await app.register(websocket, {
    options: { maxPayload: 1024 },
    // After a proper close, `ray job submit` would report a job that is still running as a success.
    async preClose() {
      for (const client of app.websocketServer.clients) client.terminate();
    },
  });
  app.addHook("onRequest", (_request, reply, done) => {
    reply.headers({ "x-content-type-options": "nosniff", "cache-control": "no-store" });
    done();
  });
  await app.register(httpGuard, { token, allowedHosts, allowedOrigins, findToken });
  app.setNotFoundHandler(({ method, url }) => {
    throw new PollenError("NOT_FOUND", `there is no route ${method} ${url.split("?")[0]}`);
  });

  // Ray reads any body as JSON, and `curl -d` calls it a form.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async (_request: unknown, body: Buffer) => {
    try {
      return body.length > 0 ? JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(body)) : undefined;
    } catch (error) {
      throw invalidArgument(`the body is not JSON: ${messageOf(error)}`);
    }
  });

  signInRoutes(app, token);
  pageRoutes(app, options.pageFolder);
  for (const routes of [jobRoutes, logRoutes, outputRoutes, packageRoutes, firstRoutes]) {
    app.register(async (scope) => routes(scope, manager));
  }
  if (options.routes) app.register(options.routes);
}
