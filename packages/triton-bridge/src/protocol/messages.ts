import type { InferRequest, InferResponse, Parameters, TraceContext } from "@pollen-ml/model-runtime";
import type { TensorHeader } from "./tensors.js";

/** Bytes in a registered region of shared memory. */
export interface SharedSlice {
  readonly region: string;
  readonly offset: number;
  readonly byteSize: number;
}

/** An `InferRequest` with what the KServe protocol adds. A decoded one goes to `Model.infer` as it is. */
export interface WireRequest extends InferRequest {
  /** The parameters of requested outputs, such as `binary_data`, by output name. */
  readonly outputParameters?: Readonly<Record<string, Parameters>>;
  /** HTTP: answer with binary tensors, except where an output says otherwise. */
  readonly binaryOutputs?: boolean;
  /** gRPC streams: mark the end of a decoupled model's responses with an empty one. */
  readonly emptyFinalResponse?: boolean;
  /** Inputs whose elements are still to be read. They are not among `inputs`. */
  readonly sharedInputs?: readonly { readonly header: TensorHeader; readonly slice: SharedSlice }[];
  /** It uses shared memory or classification, so it cannot go to a model as it is. */
  readonly extended?: boolean;
  /** Not in the message. A server sets these on the decoded request. */
  signal?: AbortSignal;
  trace?: TraceContext;
}

export interface ServedResponse extends InferResponse {
  /** The outputs that have been written to shared memory. */
  readonly sharedOutputs?: ReadonlySet<string>;
}

const NO_INPUTS = {};

/** A request as a decoder fills it in. */
export type RequestDraft = { -readonly [Key in keyof WireRequest]: WireRequest[Key] };

/** Every field is present from the start, so that all decoded requests share one hidden class. */
export function draftRequest(id: string | undefined): RequestDraft {
  return {
    inputs: NO_INPUTS,
    id: id || undefined,
    outputs: undefined,
    outputParameters: undefined,
    parameters: undefined,
    priority: undefined,
    timeoutMicros: undefined,
    sequence: undefined,
    binaryOutputs: undefined,
    emptyFinalResponse: undefined,
    sharedInputs: undefined,
    extended: undefined,
    signal: undefined,
    trace: undefined,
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
