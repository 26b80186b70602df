import type { MethodDefinition } from "@grpc/grpc-js";
import { createConfig } from "../config/json.js";
import type { ModelConfig } from "../config/model-config.js";
import { lengthOf } from "../protocol/grpc-frames.js";
import { decodeGrpcResponse, encodeGrpcRequest } from "../protocol/grpc-infer.js";
import type { ModelInferResponse, ModelStreamInferResponse } from "../protocol/grpc-messages.js";
import { inferRequestChunks, inferenceService as service } from "../protocol/grpc-service.js";
import type { ModelId, WireRequest, WireResponse } from "../protocol/messages.js";
import type { Endpoint } from "./endpoint.js";
import { InferenceServerError } from "./errors.js";
import { GrpcChannel, type StreamSource } from "./grpc-channel.js";
import { GrpcConnections } from "./grpc-connections.js";
import { KeptStreams } from "./kept-streams.js";
import {
  type Call,
  type Feed,
  type LoadRequest,
  type Probe,
  type RequestHeaders,
  type Transport,
  type TransportOptions,
  unreadableAnswer,
} from "./transport.js";

/** Makes a failed request end its stream with a status, as a unary call does. */
const STATUS_ON_ERROR = { triton_grpc_error: "true" };

export class GrpcTransport implements Transport {
  readonly #endpoint: Endpoint;
  readonly #connections: GrpcConnections;
  readonly #model: ModelId;
  readonly #headers: RequestHeaders;
  readonly #mayKeepStreams: boolean;
  #keepsStreams = false;

  constructor({ endpoint, model, tls, headers, reuseStreams }: TransportOptions) {
    this.#endpoint = endpoint;
    this.#model = model;
    this.#headers = headers;
    this.#mayKeepStreams = reuseStreams;
    this.#connections = new GrpcConnections(() => {
      const channel = new GrpcChannel(endpoint, tls);
      const open = () => channel.open(service.ModelStreamInfer.path, { ...headers, ...STATUS_ON_ERROR });
      return { channel, keptStreams: new KeptStreams(open) };
    });
  }

  probe(what: Probe): Call<boolean> {
    if (what === "live") return this.#unary(service.ServerLive, {}, ({ live }) => live);
    return this.#unary(
      what === "ready" ? service.ServerReady : service.ModelReady,
      this.#model,
      ({ ready }) => ready,
    );
  }

  /** Also finds out whether inference can use kept streams. */
  config(): Call<ModelConfig> {
    const config = this.#unary(service.ModelConfig, this.#model, (response) => createConfig(response.config));
    if (!this.#mayKeepStreams) return config;
    // Triton reports some of a stream's errors without their status, and other servers have no streams.
    const server = this.#unary(service.ServerMetadata, {}, ({ name }) => name === "pollen");
    const result = Promise.all([config.result, server.result.catch(() => false)]).then(([wire, isPollen]) => {
      this.#keepsStreams = isPollen && !wire.model_transaction_policy?.decoupled;
      return wire;
    });
    const cancel = () => {
      config.cancel();
      server.cancel();
    };
    return { result, cancel };
  }

  infer(request: WireRequest, headers: RequestHeaders | undefined): Call<WireResponse> {
    const message = inferRequestChunks(encodeGrpcRequest(this.#model, request));
    return this.#connections.run(lengthOf(message), ({ channel, keptStreams }) => {
      if (!headers && this.#keepsStreams && keptStreams.hasRoom)
        return this.#send(channel, keptStreams, service.ModelStreamInfer, message, readStreamReply);
      const source = channel.unary(service.ModelInfer.path, headers ?? this.#headers);
      return this.#send(channel, source, service.ModelInfer, message, decodeGrpcResponse);
    });
  }

  stream(request: WireRequest, headers = this.#headers): Feed<WireResponse> {
    const method = service.ModelStreamInfer;
    const message = inferRequestChunks(encodeGrpcRequest(this.#model, request));
    let begin: (answers: AsyncIterable<Buffer>) => void;
    const answers = new Promise<AsyncIterable<Buffer>>((resolve) => {
      begin = resolve;
    });
    const { result, cancel } = this.#connections.run(lengthOf(message), ({ channel }) => {
      const feed = channel.feed(method.path, { ...headers, ...STATUS_ON_ERROR }, message);
      begin(feed.items);
      return feed;
    });
    const decode = (answer: Buffer) => this.#decode(answer, method, readStreamReply);
    async function* responses(): AsyncIterable<WireResponse> {
      for await (const answer of await Promise.race([answers, result.then(() => answers)]))
        yield decode(answer);
    }
    return { items: responses(), cancel };
  }

  load({ config }: LoadRequest): Call<unknown> {
    const parameters = config ? { config: { string_param: config } } : {};
    return this.#unary(service.RepositoryModelLoad, { model_name: this.#model.name, parameters }, () => {});
  }

  unload(unloadDependents: boolean): Call<unknown> {
    const parameters = { unload_dependents: { bool_param: unloadDependents } };
    return this.#unary(service.RepositoryModelUnload, { model_name: this.#model.name, parameters }, () => {});
  }

  async close(): Promise<void> {
    this.#connections.close();
  }

  #unary<Request, Response, T>(
    method: MethodDefinition<Request, Response>,
    request: Request,
    read: (response: Response) => T,
  ): Call<T> {
    const message = [method.requestSerialize(request)];
    return this.#connections.run(lengthOf(message), ({ channel }) =>
      this.#send(channel, channel.unary(method.path, this.#headers), method, message, read),
    );
  }

  #send<Request, Response, T>(
    channel: GrpcChannel,
    source: StreamSource,
    method: MethodDefinition<Request, Response>,
    message: readonly Uint8Array[],
    read: (response: Response) => T,
  ): Call<T> {
    const { result, cancel } = channel.exchange(source, message);
    return { result: result.then((answer) => this.#decode(answer, method, read)), cancel };
  }

  #decode<Request, Response, T>(
    answer: Buffer,
    method: MethodDefinition<Request, Response>,
    read: (response: Response) => T,
  ): T {
    try {
      return read(method.responseDeserialize(answer));
    } catch (error) {
      throw error instanceof InferenceServerError ? error : unreadableAnswer(this.#endpoint, error);
    }
  }
}

function readStreamReply({ error_message, infer_response }: ModelStreamInferResponse): WireResponse {
  if (error_message) throw new InferenceServerError("INTERNAL", error_message);
  const response = decodeGrpcResponse(infer_response as ModelInferResponse);
  const { triton_final_response: _, ...parameters } = response.parameters ?? {};
  return { ...response, parameters: Object.keys(parameters).length > 0 ? parameters : undefined };
}
