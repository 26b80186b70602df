import { invalidArgument } from "@pollen-ml/core";
import type { FastifyReply, FastifyRequest } from "fastify";
import { mapValues } from "../../config/map-values.js";
import { expectObject, type JsonObject } from "../../protocol/http-body.js";
import type { Control } from "../control.js";

export type Request = FastifyRequest<{ Params: { name: string; version?: string } }>;
export type Handler = (request: Request, reply: FastifyReply) => unknown;
export type Methods = "GET" | "POST" | ["GET", "POST"];

/** The routes that change the server: the repository, shared memory and the settings. */
export function addManagementRoutes(
  route: (method: Methods, path: string, handler: Handler) => void,
  readJson: (request: Request) => Promise<JsonObject>,
  control: Control,
): void {
  function action(path: string, act: (name: string, json: JsonObject) => unknown): void {
    route("POST", path, async (request, reply) => {
      await act(request.params.name, await readJson(request));
      return reply.send();
    });
  }
  const parametersOf = ({ parameters = {} }: JsonObject) => expectObject("'parameters'", parameters);

  route("POST", "/v2/repository/index", async (request) =>
    control.index((await readJson(request)).ready === true),
  );
  action("/v2/repository/models/:name/load", (name, json) =>
    control.load(name, mapValues(parametersOf(json), decodeFile)),
  );
  action("/v2/repository/models/:name/unload", (name, json) => control.unload(name, parametersOf(json)));

  for (const [kind, memory] of Object.entries({ system: control.sharedMemory, cuda: control.cudaMemory })) {
    const root = `/v2/${kind}sharedmemory`;
    action(`${root}/region/:name/register`, (name, json) => memory.register(name, json));
    for (const path of [root, `${root}/region/:name`]) {
      route("GET", `${path}/status`, ({ params }) => memory.status(params.name));
      action(`${path}/unregister`, (name) => memory.unregister(name));
    }
  }

  const changesIn = (request: Request) => (request.method === "POST" ? readJson(request) : {});
  route(["GET", "POST"], "/v2/logging", async (request) => control.log.update(await changesIn(request)));
  for (const path of ["/v2/trace/setting", "MODEL/trace/setting"]) {
    route(["GET", "POST"], path, async (request) =>
      control.trace.update(request.params.name ?? "", await changesIn(request)),
    );
  }
}

function decodeFile(value: unknown, key: string): unknown {
  if (!key.startsWith("file:")) return value;
  if (typeof value === "string") return Buffer.from(value, "base64");
  throw invalidArgument(`the load parameter '${key}' must be a string of base64`);
}
