import type { IncomingMessage } from "node:http";
import { invalidArgument, messageOf, type PollenError, toPollenError, validate } from "@pollen-ml/core";
import type {
  FastifyError,
  FastifyInstance,
  FastifyPluginAsync,
  FastifyReply,
  FastifyRequest,
} from "fastify";
import { sendEvents } from "../generation/routes/events.js";
import { OPENAI } from "./openai.js";
import { MAX_LISTED_INDICES, openApiDocument, TRUNCATED_COUNT, TRUNCATED_INDICES } from "./openapi.js";
import type { Dialect, Models, Route } from "./route.js";
import { TEI } from "./tei.js";

export interface TextRoutesOptions {
  /** Reads a body within the host server's own limits. Without it, a body may have 64 MiB. */
  readonly readBody?: (request: IncomingMessage) => Promise<Uint8Array>;
}

const DIALECTS = [OPENAI, TEI];
const DEFAULT_BODY_LIMIT = 64 * 2 ** 20;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** A fastify plugin with OpenAI's and text-embeddings-inference's routes, and `/openapi.json`. */
export function textRoutes(models: Models, { readBody }: TextRoutesOptions = {}): FastifyPluginAsync {
  return async (app) => {
    // Every body is JSON, also when `curl -d` calls it a form.
    app.removeAllContentTypeParsers();
    if (readBody) app.addContentTypeParser("*", (request: FastifyRequest) => readBody(request.raw));
    else
      app.addContentTypeParser("*", { parseAs: "buffer", bodyLimit: DEFAULT_BODY_LIMIT }, (_, body, done) =>
        done(null, body),
      );

    for (const dialect of DIALECTS) for (const route of dialect.routes) addRoute(app, route, dialect, models);
    app.get("/openapi.json", () => openApiDocument(DIALECTS));
  };
}

function addRoute(app: FastifyInstance, route: Route, dialect: Dialect, models: Models): void {
  app.route({
    method: route.method,
    url: route.path.replace(/\{(\w+)\}/g, ":$1"),
    async handler(request, reply) {
      const given =
        route.method === "GET" ? request.params : parseJson(request.body as Uint8Array | undefined);
      // A client that knows of only one model per server can name it in the URL.
      const fields = isObject(given) ? { ...(request.query as object), ...given } : given;
      const input = validate(route.input, fields, "the request");
      const caller = `${request.ip} ${request.headers.authorization}`;
      const { json, truncated = [] } = await route.handle(input, {
        models,
        caller,
        signal: abortOnLeaving(reply),
      });
      if (typeof json !== "string")
        return sendEvents(reply, json, (error) => dialect.describeError(toPollenError(error)).body);
      const cut = [...truncated.keys()].filter((index) => truncated[index]);
      if (cut.length > 0)
        reply.headers({
          [TRUNCATED_COUNT]: cut.length,
          [TRUNCATED_INDICES]: cut.slice(0, MAX_LISTED_INDICES).join(","),
        });
      return reply.type("application/json").send(json);
    },
    errorHandler(error: FastifyError, _request, reply) {
      const { status, body } = dialect.describeError(toCodedError(error));
      reply.code(status).send(body);
    },
  });
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function parseJson(body: Uint8Array | undefined): unknown {
  try {
    return JSON.parse(utf8.decode(body));
  } catch (cause) {
    throw invalidArgument(`the body is not JSON in UTF-8: ${messageOf(cause)}`, { cause });
  }
}

function abortOnLeaving({ raw }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  raw.once("close", () => raw.writableFinished || controller.abort());
  return controller.signal;
}

function toCodedError(error: FastifyError): PollenError {
  const { statusCode = 500 } = error;
  return toPollenError(
    error,
    statusCode === 413 ? "LIMIT_EXCEEDED" : statusCode < 500 ? "INVALID_ARGUMENT" : "INTERNAL",
  );
}
