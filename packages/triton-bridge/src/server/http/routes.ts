import { PollenError } from "@pollen-ml/core";
import type { ModelRegistry } from "@pollen-ml/model-runtime";
import type { FastifyInstance, FastifyReply, RouteHandlerMethod } from "fastify";
import { decodeGenerateRequest } from "../../protocol/generate.js";
import { type JsonObject, parseHeader } from "../../protocol/http-body.js";
import { decodeHttpRequest, encodeHttpResponse, HEADER_LENGTH } from "../../protocol/index.js";
import { attachCaller } from "../caller.js";
import type { Control } from "../control.js";
import type { BodyReader } from "./body.js";
import { callerSignal } from "./caller-signal.js";
import { generate, generateStream } from "./generate.js";
import { addManagementRoutes, type Handler, type Methods, type Request } from "./management-routes.js";
import { acceptedEncoding, compress, sendBody } from "./reply.js";

/** The KServe v2 routes, with Triton's extensions. */
export function addRoutes(
  app: FastifyInstance,
  registry: ModelRegistry,
  control: Control,
  bodies: BodyReader,
): void {
  // Triton's clients send no Content-Type, so each handler reads the raw body.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _payload, done) => done(null));

  function route(method: Methods, path: string, handler: Handler, config = {}): void {
    const urls = path.startsWith("MODEL")
      ? ["/v2/models/:name", "/v2/models/:name/versions/:version"].map((model) =>
          path.replace("MODEL", model),
        )
      : [path];
    const others = ["GET", "POST", "PUT", "DELETE"].filter(
      (other) => ![method].flat().includes(other as "GET"),
    );
    for (const url of urls) {
      app.route({ method, url, config, handler: handler as RouteHandlerMethod });
      app.route({
        method: others,
        url,
        handler: (_, reply) => reply.code(405).send({ error: "Method Not Allowed" }),
      });
    }
  }

  const jsonOf = (body: Buffer): JsonObject => (body.length === 0 ? {} : parseHeader(body, body.length));
  const readJson = (request: Request) => bodies.read(request.raw).then(jsonOf);

  async function infer({ raw, params }: Request, reply: FastifyReply): Promise<void> {
    const body = await bodies.read(raw);
    const model =
      registry.find(params.name, params.version) ??
      (await registry.acquire(params.name, params.version, body.length));
    const request = decodeHttpRequest(body, raw.headers[HEADER_LENGTH] as string | undefined, model.info);
    attachCaller(request, model, callerSignal(raw), raw.headers);
    const response = encodeHttpResponse(model.info, request, await control.extensions.infer(model, request));
    const encoding = acceptedEncoding(reply);
    sendBody(reply, encoding ? await compress(response, encoding) : response, encoding);
  }

  const health = (reply: FastifyReply, healthy: boolean) => reply.code(healthy ? 200 : 400).send();
  route("GET", "/v2/health/live", (_, reply) => health(reply, true), { public: true });
  route("GET", "/v2/health/ready", (_, reply) => health(reply, control.serverReady()), { public: true });
  route("GET", "/v2", () => control.serverMetadata());
  route("GET", "/v2/models/stats", () => control.statistics());

  route("POST", "MODEL/infer", infer);
  for (const [path, answer] of Object.entries({ generate, generate_stream: generateStream })) {
    route("POST", `MODEL/${path}`, async (call, reply) => {
      const body = await bodies.read(call.raw);
      const model = await registry.acquire(call.params.name, call.params.version, body.length);
      const request = decodeGenerateRequest(jsonOf(body), model.info);
      attachCaller(request, model, callerSignal(call.raw), call.headers);
      return answer(model, request, reply);
    });
  }
  route("GET", "MODEL", ({ params }) => control.modelMetadata(params.name, params.version));
  route("GET", "MODEL/ready", async ({ params }, reply) =>
    health(reply, await control.modelReady(params.name, params.version)),
  );
  route("GET", "MODEL/config", ({ params }) => control.modelConfig(params.name, params.version));
  route("GET", "MODEL/stats", ({ params }) => control.statistics(params.name, params.version));

  addManagementRoutes(route, readJson, control);

  app.setNotFoundHandler(({ method, url }) => {
    throw new PollenError("NOT_FOUND", `there is no route ${method} ${url}`);
  });
}
