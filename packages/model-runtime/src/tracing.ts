import type { InferRequest, InferResponse, ModelInfo } from "./model.js";

/** A request's place in a trace. */
export interface TraceContext {
  /** In the W3C form. It is all that crosses to another process. */
  readonly traceparent: string;
  /** Told of the request's wait and run, on the clock of `performance.now()`. */
  recordRun?(queuedAt: number, startedAt: number): void;
}

export interface Span extends TraceContext {
  end(error?: unknown): void;
}

/** Begins the span of a request to a model, under `request.trace` if there is one. */
export type Tracer = (info: ModelInfo, request: InferRequest) => Span;

export async function traceCall(
  span: Span,
  request: InferRequest,
  call: (request: InferRequest) => Promise<InferResponse>,
): Promise<InferResponse> {
  try {
    const response = await call({ ...request, trace: span });
    span.end();
    return response;
  } catch (error) {
    span.end(error);
    throw error;
  }
}

export async function* traceStream(
  span: Span,
  request: InferRequest,
  call: (request: InferRequest) => AsyncIterable<InferResponse>,
): AsyncIterable<InferResponse> {
  let failure: unknown;
  try {
    yield* call({ ...request, trace: span });
  } catch (error) {
    failure = error;
    throw error;
  } finally {
    span.end(failure);
  }
}
