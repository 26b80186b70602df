import type { InferRequest, InferResponse, Parameters, Tensors } from "@pollen-ml/model-runtime";

/** An `InferRequest` with what the KServe protocol adds. A decoded one goes to `Model.infer` as it is. */
export interface WireRequest extends InferRequest {
  /** The parameters of requested outputs, such as `binary_data`, by output name. */
  readonly outputParameters?: Readonly<Record<string, Parameters>>;
  /** HTTP: answer with binary tensors, except where an output says otherwise. */
  readonly binaryOutputs?: boolean;
  /** gRPC streams: mark the end of a decoupled model's responses with an empty one. */
  readonly emptyFinalResponse?: boolean;
  /** Not on the wire. A server sets it on the decoded request. */
  signal?: AbortSignal;
}

/** A request as a decoder fills it in. */
export type RequestDraft = { -readonly [Key in keyof WireRequest]: WireRequest[Key] };

/** Every field is present from the start, so that all decoded requests share one hidden class. */
export function draftRequest(id: string | undefined, inputs: Tensors): RequestDraft {
  return {
    inputs,
    id: id || undefined,
    outputs: undefined,
    outputParameters: undefined,
    parameters: undefined,
    priority: undefined,
    timeoutMicros: undefined,
    sequence: undefined,
    binaryOutputs: undefined,
    emptyFinalResponse: undefined,
    signal: undefined,
  };
}

/** Names a model. A `ModelInfo` is one. */
export interface ModelId {
  readonly name: string;
  /** Empty in a request that leaves the choice to the server. */
  readonly version: string;
}

export interface WireResponse extends InferResponse {
  readonly modelName: string;
  readonly modelVersion: string;
  readonly id: string;
}
