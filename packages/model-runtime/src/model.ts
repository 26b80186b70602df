import type { DType, Shape, Tensor } from "@pollen-ml/tensor-serialization";
import type { ModelStatistics } from "./statistics.js";
import type { TraceContext, Tracer } from "./tracing.js";

export type Tensors = Readonly<Record<string, Tensor>>;
export type ParameterValue = boolean | number | bigint | string;
export type Parameters = Readonly<Record<string, ParameterValue>>;

export interface TensorInfo {
  readonly name: string;
  readonly dtype: DType;
  /** The whole shape, batch axis included. -1 marks a dimension of any size. */
  readonly shape: Shape;
  /** Inputs only: a request may leave it out. */
  readonly optional?: boolean;
}

export interface ModelInfo {
  readonly name: string;
  readonly version: string;
  /** What runs the model, such as `onnxruntime_onnx`. */
  readonly platform: string;
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  /** The most rows along axis 0 in one request. 0 means that there is no batch axis. */
  readonly maxBatchSize: number;
  /** A request gets any number of responses, so only `stream` serves it. */
  readonly decoupled?: boolean;
  /** Every request belongs to a sequence. */
  readonly stateful?: boolean;
  /** The model is some layers of a larger one. */
  readonly layers?: LayerRange;
}

/**
 * Layers `from` up to `to` of `total`. Each step of a sequence brings rows for the first input, to follow the
 * first `position` (a parameter) of the rows that came before. The answer is `hidden_states`, the input of
 * layer `exit_layer` (a parameter, `to` by default), or the whole model's outputs if that is `total`.
 * A step without rows does nothing, and one whose earlier rows have been dropped fails with NOT_FOUND.
 */
export interface LayerRange {
  /** The whole model's name. */
  readonly model: string;
  /** Equal among the ranges that may be chained. */
  readonly weights: string;
  readonly from: number;
  readonly to: number;
  readonly total: number;
}

/** Requests with one id run in order on one worker, which may keep state between them. */
export interface SequenceStep {
  readonly id: string | number | bigint;
  readonly start: boolean;
  readonly end: boolean;
}

export interface InferRequest {
  readonly inputs: Tensors;
  /** The outputs to return. All of them when absent. */
  readonly outputs?: readonly string[];
  readonly id?: string;
  readonly parameters?: Parameters;
  /** 1 is served first. Absent, 0 or out of range means the model's default level. */
  readonly priority?: number;
  /** The longest wait in the queue, where the model's queue policy lets callers shorten it. */
  readonly timeoutMicros?: number;
  readonly sequence?: SequenceStep;
  /** Dust offered for an earlier turn. Only what can collect it sets this, never a front door. */
  readonly bid?: number;
  /** The peer that sent the request. Callers share a queue fairly; the node's own are one more. */
  readonly caller?: string;
  /** The request has been routed and must run here, so nothing is forwarded in a loop. */
  readonly placed?: boolean;
  /** The peers that it has passed through. A model that calls others hands it on, which ends any circle. */
  readonly hops?: number;
  readonly trace?: TraceContext;
  readonly signal?: AbortSignal;
}

export interface InferResponse {
  readonly outputs: Tensors;
  readonly parameters?: Parameters;
}

/** Chooses, for each request, between a model and its copies elsewhere. */
export type Router = Pick<Model, "infer" | "stream">;

/** Anything that answers requests. Front doors know nothing else, so every model works through each. */
export interface Model {
  readonly info: ModelInfo;
  readonly statistics: ModelStatistics;
  /** While set, it takes the requests that are not yet `placed`. */
  router?: Router;
  /** While set, each request has a span. */
  tracer?: Tracer;
  /** The sequences whose state would be lost if it stopped now. */
  readonly openSequences?: number;
  infer(request: InferRequest): Promise<InferResponse>;
  /** The responses to one request: exactly one, unless the model is decoupled. */
  stream(request: InferRequest): AsyncIterable<InferResponse>;
  /** Takes the gradients of the outputs and answers with those of the inputs, both by name. */
  backward?(request: InferRequest, gradients: Tensors): Promise<InferResponse>;
  /** A digest of whatever besides `info` decides the answers. Without one, the model has no replicas. */
  fingerprint?(): Promise<string | undefined>;
  /** The models that it calls, as they are now. Its fingerprint holds only while they stay the same. */
  readonly parts?: readonly (Model | undefined)[];
  /** The work in a request, in the model's own unit (rows or tokens). At least 1. */
  cost(request: InferRequest): number;
  /** Called on a reload, before `previous` is stopped, to take over what is under way there. */
  succeed?(previous: Model): void;
  /** Finishes the requests that it has accepted, then frees everything. */
  stop(): Promise<void>;
}
