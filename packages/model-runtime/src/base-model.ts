import { PollenError, toPollenError } from "@pollen-ml/core";
import type { Tensor } from "@pollen-ml/tensor-serialization";
import type { InferRequest, InferResponse, Model, ModelInfo, Router } from "./model.js";
import type { ResponseCache } from "./response-cache.js";
import { ModelStatistics } from "./statistics.js";
import { type Tracer, traceCall, traceStream } from "./tracing.js";
import { rowCount, validateRequest } from "./validate.js";

/** What every model does around its own work: checks, statistics, output selection and draining. */
export abstract class BaseModel implements Model {
  readonly info: ModelInfo;
  readonly statistics = new ModelStatistics();
  router: Router | undefined;
  tracer: Tracer | undefined;
  cache: ResponseCache | undefined;
  #stopped: Promise<void> | undefined;
  #onDrained: (() => void) | undefined;

  constructor(info: ModelInfo) {
    this.info = info;
  }

  /** Answers a request that has been validated. */
  protected abstract execute(request: InferRequest): Promise<InferResponse>;

  /** Decoupled models override this. */
  protected async *executeStream(request: InferRequest): AsyncIterable<InferResponse> {
    yield await this.execute(request);
  }

  /** Called once, when the last request has ended. */
  protected async release(): Promise<void> {}

  infer(request: InferRequest): Promise<InferResponse> {
    if (!this.tracer) return this.#route(request);
    return traceCall(this.tracer(this.info, request), request, (traced) => this.#route(traced));
  }

  stream(request: InferRequest): AsyncIterable<InferResponse> {
    if (!this.tracer) return this.#routeStream(request);
    return traceStream(this.tracer(this.info, request), request, (traced) => this.#routeStream(traced));
  }

  #route(request: InferRequest): Promise<InferResponse> {
    return this.router && !request.placed ? this.router.infer(request) : this.#infer(request);
  }

  #routeStream(request: InferRequest): AsyncIterable<InferResponse> {
    return this.router && !request.placed ? this.router.stream(request) : this.#stream(request);
  }

  async #infer(request: InferRequest): Promise<InferResponse> {
    const startedAt = this.#begin();
    let failure: PollenError | undefined;
    try {
      if (this.info.decoupled) {
        throw new PollenError("UNSUPPORTED", `model '${this.info.name}' is decoupled; use a streaming call`);
      }
      this.#admit(request);
      return selectOutputs(await this.#answer(request), request);
    } catch (error) {
      failure = toPollenError(error);
      throw failure;
    } finally {
      this.#end(startedAt, failure);
    }
  }

  async *#stream(request: InferRequest): AsyncIterable<InferResponse> {
    const startedAt = this.#begin();
    let failure: PollenError | undefined;
    try {
      this.#admit(request);
      const responses = this.cache ? [await this.#answer(request)] : this.executeStream(request);
      for await (const response of responses) yield selectOutputs(response, request);
    } catch (error) {
      failure = toPollenError(error);
      throw failure;
    } finally {
      this.#end(startedAt, failure);
    }
  }

  cost(request: InferRequest): number {
    return rowCount(this.info, request);
  }

  stop(): Promise<void> {
    this.#stopped ??= new Promise<void>((resolve) => {
      this.#onDrained = resolve;
      if (this.statistics.inFlight === 0) resolve();
    }).then(() => this.release());
    return this.#stopped;
  }

  #answer(request: InferRequest): Promise<InferResponse> {
    if (!this.cache) return this.execute(request);
    return this.cache.answer(request, this.statistics, (whole) => this.execute(whole));
  }

  #begin(): number {
    this.statistics.inFlight++;
    return performance.now();
  }

  #admit(request: InferRequest): void {
    if (this.#stopped) throw new PollenError("UNAVAILABLE", `model '${this.info.name}' has been unloaded`);
    request.signal?.throwIfAborted();
    validateRequest(this.info, request);
  }

  #end(startedAt: number, failure: PollenError | undefined): void {
    this.statistics.recordRequest(startedAt, failure?.code);
    if (--this.statistics.inFlight === 0) this.#onDrained?.();
  }
}

function selectOutputs(response: InferResponse, request: InferRequest): InferResponse {
  if (!request.outputs?.length) return response;
  const outputs: Record<string, Tensor> = {};
  for (const name of request.outputs) {
    if (response.outputs[name]) outputs[name] = response.outputs[name];
  }
  return { outputs, parameters: response.parameters };
}
