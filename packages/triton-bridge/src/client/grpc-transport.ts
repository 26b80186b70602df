import type { MethodDefinition } from "@grpc/grpc-js";
import { createConfig } from "../config/json.js";
import type { ModelConfig } from "../config/model-config.js";
import { decodeGrpcResponse, encodeGrpcRequest } from "../protocol/grpc-infer.js";
import { inferenceService as service } from "../protocol/grpc-service.js";
import type { ModelId, WireRequest, WireResponse } from "../protocol/messages.js";
import { GrpcChannel } from "./grpc-channel.js";
import type { Call, LoadRequest, Probe, RequestHeaders, Transport, TransportOptions } from "./transport.js";

export class GrpcTransport implements Transport {
  readonly #channel: GrpcChannel;
  readonly #model: ModelId;

  constructor({ endpoint, model, tls }: TransportOptions) {
    this.#channel = new GrpcChannel(endpoint, tls);
    this.#model = model;
  }

  probe(what: Probe, headers: RequestHeaders): Call<boolean> {
    if (what === "live") return this.#send(service.ServerLive, {}, headers, ({ live }) => live);
    const method = what === "ready" ? service.ServerReady : service.ModelReady;
    return this.#send(method, this.#model, headers, ({ ready }) => ready);
  }

  config(headers: RequestHeaders): Call<ModelConfig> {
    return this.#send(service.ModelConfig, this.#model, headers, ({ config }) => createConfig(config));
  }

  infer(request: WireRequest, headers: RequestHeaders): Call<WireResponse> {
    return this.#send(
      service.ModelInfer,
      encodeGrpcRequest(this.#model, request),
      headers,
      decodeGrpcResponse,
    );
  }

  load({ config }: LoadRequest, headers: RequestHeaders): Call<unknown> {
    const parameters = config ? { config: { string_param: config } } : {};
    return this.#send(
      service.RepositoryModelLoad,
      { model_name: this.#model.name, parameters },
      headers,
      () => {},
    );
  }

  unload(unloadDependents: boolean, headers: RequestHeaders): Call<unknown> {
    const parameters = { unload_dependents: { bool_param: unloadDependents } };
    return this.#send(
      service.RepositoryModelUnload,
      { model_name: this.#model.name, parameters },
      headers,
      () => {},
    );
  }

  close(): Promise<void> {
    return this.#channel.close();
  }

  #send<Request, Response, T>(
    method: MethodDefinition<Request, Response>,
    request: Request,
    headers: RequestHeaders,
    read: (response: Response) => T,
  ): Call<T> {
    return this.#channel.call(method.path, method.requestSerialize(request), headers, (message) =>
      read(method.responseDeserialize(message)),
    );
  }
}
