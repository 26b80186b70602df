import { toPollenError } from "@pollen-ml/core";
import type { Model, ModelRegistry } from "@pollen-ml/model-runtime";
import { streamResponseChunks } from "../../protocol/grpc-service.js";
import {
  decodeGrpcRequest,
  encodeGrpcResponse,
  type ModelInferRequest,
  type ModelStreamInferResponse,
  type WireRequest,
} from "../../protocol/index.js";
import type { ServedResponse } from "../../protocol/messages.js";
import { attachCaller } from "../caller.js";
import type { Extensions } from "../extensions/extensions.js";
import { grpcError } from "./errors.js";
import type { InferenceCall } from "./inference-call.js";

/** Past this many unanswered requests a stream is not read, which holds back a caller that never reads. */
const MAX_PENDING_REQUESTS = 256;
/** The same for their bytes. It is below a queue's limit, so that one stream alone is never refused. */
const MAX_PENDING_BYTES = 128 * 2 ** 20;
const FINAL = { triton_final_response: { bool_param: true } };

/** One `ModelStreamInfer` call. Requests run together, and replies keep their order unless decoupled. */
export class InferStream {
  readonly #call: InferenceCall;
  readonly #registry: ModelRegistry;
  readonly #extensions: Extensions;
  readonly #caller = new AbortController();
  readonly #errorsEndStream: boolean;
  #lastReply: Promise<void> = Promise.resolve();
  #pending = 0;
  #pendingBytes = 0;
  #reading = true;
  #endStatus: unknown;

  constructor(call: InferenceCall, registry: ModelRegistry, extensions: Extensions) {
    this.#extensions = extensions;
    this.#call = call;
    this.#registry = registry;
    this.#errorsEndStream = call.headers.triton_grpc_error === "true";
    call.listen({
      onRequest: (message, bytes) => this.#reading && this.#answer(message, bytes),
      onLast: () => this.finish(),
      onClose: () => this.#caller.abort(),
    });
  }

  /** Aborts when the call is over. */
  get signal(): AbortSignal {
    return this.#caller.signal;
  }

  /** Takes no more requests, and ends the stream after the replies that are due. */
  finish(error?: unknown): void {
    this.#reading = false;
    this.#endStatus ??= error;
    if (this.#pending === 0) this.#call.end(this.#endStatus ? grpcError(this.#endStatus) : undefined);
  }

  async #answer(message: ModelInferRequest, bytes: number): Promise<void> {
    this.#pendingBytes += bytes;
    if (++this.#pending >= MAX_PENDING_REQUESTS || this.#pendingBytes >= MAX_PENDING_BYTES)
      this.#call.pause();
    const model = this.#registry.find(message.model_name, message.model_version);
    if (!model) await this.#answerMissing(message, bytes);
    else if (model.info.decoupled) await this.#answerDecoupled(model, message);
    else await this.#replyInTurn(message, this.#infer(model, message));
    this.#pendingBytes -= bytes;
    if (--this.#pending < MAX_PENDING_REQUESTS && this.#pendingBytes < MAX_PENDING_BYTES) this.#call.resume();
    if (!this.#reading) this.finish();
  }

  /** Its reply keeps its place while the model is loaded or looked for. */
  async #answerMissing(message: ModelInferRequest, bytes: number): Promise<void> {
    let streamed: Promise<void> | undefined;
    const reply = this.#registry.acquire(message.model_name, message.model_version, bytes).then((model) => {
      if (!model.info.decoupled) return this.#infer(model, message);
      streamed = this.#answerDecoupled(model, message);
      return undefined;
    });
    await this.#replyInTurn(message, reply);
    await streamed;
  }

  #replyInTurn(
    message: ModelInferRequest,
    answer: Promise<ModelStreamInferResponse | undefined>,
  ): Promise<void> {
    // Settled at once, so that an early failure does not count as unhandled while it waits its turn.
    const write = answer.then(
      (reply) => () => reply && this.#write(reply).catch((error) => this.#writeError(message, error)),
      (error) => () => this.#writeError(message, error),
    );
    this.#lastReply = this.#lastReply.then(async () => (await write)());
    return this.#lastReply;
  }

  #decode(model: Model, message: ModelInferRequest): WireRequest {
    return attachCaller(decodeGrpcRequest(message), model, this.signal, this.#call.headers);
  }

  async #infer(model: Model, message: ModelInferRequest): Promise<ModelStreamInferResponse> {
    const request = this.#decode(model, message);
    return streamReply(model, request, await this.#extensions.infer(model, request), true);
  }

  async #answerDecoupled(model: Model, message: ModelInferRequest): Promise<void> {
    try {
      const request = this.#decode(model, message);
      for await (const response of this.#extensions.stream(model, request))
        await this.#write(streamReply(model, request, response, false));
      if (request.emptyFinalResponse) await this.#write(streamReply(model, request, { outputs: {} }, true));
    } catch (error) {
      await this.#writeError(message, error);
    }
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
    await this.#call.write(streamResponseChunks(reply));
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
