import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { PollenError } from "@pollen-ml/core";
import { Tensor } from "@pollen-ml/tensor-serialization";
import { createConfig, ModelConfigGenerator } from "../src/config/index.js";
import * as wire from "../src/protocol/index.js";
import { ADD_SUB_BATCHING, ADD_SUB_NOT_BATCHING } from "./add-sub-configs.js";

function addSub({ inputs: { a, b } }) {
  const combine = (sign) =>
    new Tensor(
      "FP32",
      a.shape,
      a.data.map((value, i) => value + sign * b.data[i]),
    );
  return { outputs: { add: combine(1), sub: combine(-1) } };
}

/** Serves version 1 of both AddSub models. Tests change its fields to script it, and read `calls`. */
export class ScriptedServer {
  live = true;
  ready = true;
  configs = [ADD_SUB_BATCHING, ADD_SUB_NOT_BATCHING];
  infer = addSub;
  /** When set, every call is refused with it. */
  refusal;
  calls = [];
  metadata = { name: "pollen" };
  streams = [];
  port;
  url;
  stop;

  async start(scheme, { tls, port = 0 } = {}) {
    this.port = await (scheme.startsWith("grpc") ? this.#startGrpc(tls, port) : this.#startHttp(tls, port));
    this.url = `${scheme}://127.0.0.1:${this.port}`;
    return this;
  }

  callsTo(method) {
    return this.calls.filter((call) => call.method === method);
  }

  async #answer(call) {
    this.calls.push(call);
    if (this.refusal) throw this.refusal;
    const { method, name, version } = call;
    if (method === "live" || method === "ready") return this[method];
    const config = ["", "1"].includes(version) && this.configs.find(({ modelName }) => modelName === name);
    if (method === "model") return Boolean(config);
    if (method === "config") return createConfig(new ModelConfigGenerator(config).getConfig());
    return method === "infer" ? this.infer(call.request) : {};
  }

  async #startHttp(tls, port) {
    const server = (tls ? https : http).createServer({ ...tls }, async (request, response) => {
      const [, group, name = "", version = "", action] = request.url.match(
        /\/v2\/(health|models|repository\/models)(?:\/([^/]+))?(?:\/versions\/([^/]+))?\/(\w+)$/,
      );
      const method = group === "models" && action === "ready" ? "model" : action;
      const call = {
        method,
        name: decodeURIComponent(name),
        version,
        path: request.url,
        headers: request.headers,
      };
      response.on("close", () => {
        call.cancelled = !response.writableEnded;
      });
      try {
        const body = await buffer(request);
        if (method === "infer")
          call.request = wire.decodeHttpRequest(body, request.headers[wire.HEADER_LENGTH]);
        else if (body.length > 0) call.parameters = JSON.parse(body).parameters;
        const answer = await this.#answer(call);
        if (typeof answer === "boolean") return response.writeHead(answer ? 200 : 400).end();
        if (method !== "infer") return response.end(JSON.stringify(answer));
        const { chunks, headerLength } = wire.encodeHttpResponse(
          { name, version: "1" },
          call.request,
          answer,
        );
        response.setHeader(wire.HEADER_LENGTH, headerLength).end(Buffer.concat(chunks));
      } catch (error) {
        response
          .writeHead(wire.TRITON_HTTP_STATUS[error.code] ?? 500)
          .end(JSON.stringify({ error: error.message }));
      }
    });
    await once(server.listen(port, "127.0.0.1"), "listening");
    this.stop = () => server.close().closeAllConnections();
    return server.address().port;
  }

  #startGrpc(tls, port) {
    const handler = (method, reply) => async (grpcCall, done) => {
      const message = grpcCall.request;
      const name = message.name ?? message.model_name;
      const call = {
        method,
        name,
        version: message.version ?? message.model_version,
        headers: grpcCall.metadata.getMap(),
      };
      grpcCall.on("cancelled", () => {
        call.cancelled = true;
      });
      if (method === "infer") call.request = wire.decodeGrpcRequest(message);
      else
        call.parameters = Object.fromEntries(
          Object.entries(message.parameters ?? {}).map(([key, value]) => [
            key,
            value[value.parameter_choice],
          ]),
        );
      try {
        done(null, reply(await this.#answer(call), call));
      } catch (error) {
        done({
          code: wire.TRITON_GRPC_STATUS[error instanceof PollenError ? error.code : "INTERNAL"],
          details: error.message,
        });
      }
    };
    const infer = handler("infer", (answer, { name, request }) =>
      wire.encodeGrpcResponse({ name, version: "1" }, request, answer),
    );
    const server = new Server({ "grpc.max_receive_message_length": -1, ...this.grpcOptions });
    server.addService(wire.inferenceService, {
      ServerMetadata: (_, done) => done(null, this.metadata),
      ModelStreamInfer: (stream) => {
        this.streams.push(stream);
        const answer = (error, infer_response) =>
          error ? stream.emit("error", error) : stream.write({ infer_response });
        stream.on("data", (request) =>
          infer({ request, metadata: stream.metadata, on: stream.once.bind(stream) }, answer),
        );
        stream.setMaxListeners(0).on("end", () => stream.end());
      },
      ServerLive: handler("live", (live) => ({ live })),
      ServerReady: handler("ready", (ready) => ({ ready })),
      ModelReady: handler("model", (ready) => ({ ready })),
      ModelConfig: handler("config", (config) => ({ config })),
      ModelInfer: infer,
      RepositoryModelLoad: handler("load", () => ({})),
      RepositoryModelUnload: handler("unload", () => ({})),
    });
    this.stop = () => server.forceShutdown();
    const credentials = tls
      ? ServerCredentials.createSsl(
          tls.ca ?? null,
          [{ private_key: tls.key, cert_chain: tls.cert }],
          tls.requestCert,
        )
      : ServerCredentials.createInsecure();
    return promisify(server.bindAsync.bind(server))(`127.0.0.1:${port}`, credentials);
  }
}
