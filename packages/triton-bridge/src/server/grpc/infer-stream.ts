import { once } from "node:events";
import type { ServerDuplexStream } from "@grpc/grpc-js";
import { toPollenError } from "@pollen-ml/core";
import type { Model, ModelRegistry } from "@pollen-ml/model-runtime";
import {
  decodeGrpcRequest,
  encodeGrpcResponse,
  type ModelInferRequest,
  type ModelStreamInferResponse,
  type WireRequest,
} from "../../protocol/index.js";
import type { ServedResponse } from "../../protocol/messages.js";
import type { Extensions } from "../extensions/extensions.js";
import { grpcError } from "./errors.js";
import { traceOf } from "./handlers.js";

type Call = ServerDuplexStream<ModelInferRequest, ModelStreamInferResponse>;

/** Past this many unanswered requests a stream is not read, which holds back a caller that never reads. */
const MAX_PENDING_REQUESTS = 256;
const FINAL = { triton_final_response: { bool_param: true } };

/** One `ModelStreamInfer` call. Requests run together, and replies keep their order unless decoupled. */
export class InferStream {
  readonly #call: Call;
  readonly #registry: ModelRegistry;
  readonly #extensions: Extensions;
  readonly #caller = new AbortController();
  readonly #errorsEndStream: boolean;
  #lastReply: Promise<void> = Promise.resolve();
  #drained: Promise<unknown> | undefined;
  #pending = 0;
  #reading = true;
  #endStatus: unknown;

  constructor(call: Call, registry: ModelRegistry, extensions: Extensions) {
    this.#extensions = extensions;
    this.#call = call;
    this.#registry = registry;
    this.#errorsEndStream = call.metadata.get("triton_grpc_error")[0] === "true";
    call.on("cancelled", () => this.#caller.abort());
    call.on("end", () => this.finish());
    call.on("data", (message: ModelInferRequest) => this.#reading && void this.#answer(message));
  }

  /** Takes no more requests, and ends the stream after the replies that are due. */
  finish(error?: unknown): void {
    this.#reading = false;
    this.#endStatus ??= error;
    if (this.#pending > 0 || this.#call.writableEnded) return;
    if (this.#endStatus) this.#call.emit("error", grpcError(this.#endStatus));
    else this.#call.end();
  }

  async #answer(message: ModelInferRequest): Promise<void> {
    if (++this.#pending >= MAX_PENDING_REQUESTS) this.#call.pause();
    const { model_name: name, model_version: version } = message;
    const registry = this.#registry;
    let model: Model | Error | undefined = registry.find(name, version);
    if (!model && (registry.loader || registry.onMissing))
      model = await registry.acquire(name, version).catch(toPollenError);
    if (model instanceof Error) {
      await this.#writeError(message, model);
    } else if (model?.info.decoupled) {
      await this.#answerDecoupled(model, message).catch((error) => this.#writeError(message, error));
    } else {
      // Settled at once, so that an early failure does not count as unhandled while it waits its turn.
      const write = this.#infer(message).then(
        (reply) => () => this.#write(reply),
        (error) => () => this.#writeError(message, error),
      );
      this.#lastReply = this.#lastReply.then(async () => (await write)());
      await this.#lastReply;
    }
    if (--this.#pending < MAX_PENDING_REQUESTS) this.#call.resume();
    if (!this.#reading) this.finish();
  }

  #decode(model: Model, message: ModelInferRequest): WireRequest {
    const request = decodeGrpcRequest(message);
    request.signal = this.#caller.signal;
    if (model.tracer) request.trace = traceOf(this.#call.metadata);
    return request;
  }

  async #infer(message: ModelInferRequest): Promise<ModelStreamInferResponse> {
    const model = this.#registry.get(message.model_name, message.model_version);
    const request = this.#decode(model, message);
    return streamReply(model, request, await this.#extensions.infer(model, request), true);
  }

  async #answerDecoupled(model: Model, message: ModelInferRequest): Promise<void> {
    const request = this.#decode(model, message);
    for await (const response of this.#extensions.stream(model, request))
      await this.#write(streamReply(model, request, response, false));
    if (request.emptyFinalResponse) await this.#write(streamReply(model, request, { outputs: {} }, true));
  }

  async #writeError(message: ModelInferRequest, error: unknown): Promise<void> {
    if (this.#errorsEndStream) return this.finish(error);
    const { model_name, model_version, id } = message;
    const infer_response = {
      model_name,
      model_version,
      id,
      parameters: FINAL,
      outputs: [],
      raw_output_contents: [],
    };
    await this.#write({ error_message: toPollenError(error).message, infer_response });
  }

  async #write(reply: ModelStreamInferResponse): Promise<void> {
    const { signal } = this.#caller;
    if (signal.aborted || this.#call.write(reply)) return;
    this.#drained ??= once(this.#call, "drain", { signal })
      .catch(() => {})
      .finally(() => {
        this.#drained = undefined;
      });
    await this.#drained;
  }
}

function streamReply(
  model: Model,
  request: WireRequest,
  response: ServedResponse,
  final: boolean,
): ModelStreamInferResponse {
  const parameters = { ...response.parameters, triton_final_response: final };
  return {
    infer_response: encodeGrpcResponse(model.info, request, {
      outputs: response.outputs,
      parameters,
      sharedOutputs: response.sharedOutputs,
    }),
  };
}
