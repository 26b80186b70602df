import type { MethodDefinition } from "@grpc/grpc-js";
import { createConfig } from "../config/json.js";
import type { ModelConfig } from "../config/model-config.js";
import { decodeGrpcResponse, encodeGrpcRequest } from "../protocol/grpc-infer.js";
import type { ModelInferResponse, ModelStreamInferResponse } from "../protocol/grpc-messages.js";
import { inferRequestChunks, inferenceService as service } from "../protocol/grpc-service.js";
import type { ModelId, WireRequest, WireResponse } from "../protocol/messages.js";
import type { Endpoint } from "./endpoint.js";
import { InferenceServerError } from "./errors.js";
import { GrpcChannel, type StreamSource } from "./grpc-channel.js";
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
  readonly #channel: GrpcChannel;
  readonly #model: ModelId;
  readonly #headers: RequestHeaders;
  readonly #keptStreams: KeptStreams;
  readonly #mayKeepStreams: boolean;
  #keepsStreams = false;

  constructor({ endpoint, model, tls, headers, reuseStreams }: TransportOptions) {
    this.#endpoint = endpoint;
    this.#channel = new GrpcChannel(endpoint, tls);
    this.#model = model;
    this.#headers = headers;
    this.#mayKeepStreams = reuseStreams;
    this.#keptStreams = new KeptStreams(() =>
      this.#channel.open(service.ModelStreamInfer.path, { ...headers, ...STATUS_ON_ERROR }),
    );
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
    if (headers || !this.#keepsStreams || !this.#keptStreams.hasRoom) {
      const source = this.#channel.unary(service.ModelInfer.path, headers ?? this.#headers);
      return this.#send(source, service.ModelInfer, message, decodeGrpcResponse);
    }
    return this.#send(this.#keptStreams, service.ModelStreamInfer, message, readStreamReply);
  }

  stream(request: WireRequest, headers = this.#headers): Feed<WireResponse> {
    const method = service.ModelStreamInfer;
    const message = inferRequestChunks(encodeGrpcRequest(this.#model, request));
    const { items, cancel } = this.#channel.feed(method.path, { ...headers, ...STATUS_ON_ERROR }, message);
    const decode = (answer: Buffer) => this.#decode(answer, method, readStreamReply);
    async function* responses(): AsyncIterable<WireResponse> {
      for await (const answer of items) yield decode(answer);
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
    this.#keptStreams.expire();
    this.#channel.close();
  }

  #unary<Request, Response, T>(
    method: MethodDefinition<Request, Response>,
    request: Request,
    read: (response: Response) => T,
  ): Call<T> {
    return this.#send(
      this.#channel.unary(method.path, this.#headers),
      method,
      [method.requestSerialize(request)],
      read,
    );
  }

  #send<Request, Response, T>(
    source: StreamSource,
    method: MethodDefinition<Request, Response>,
    message: readonly Uint8Array[],
    read: (response: Response) => T,
  ): Call<T> {
    const { result, cancel } = this.#channel.exchange(source, message);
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
