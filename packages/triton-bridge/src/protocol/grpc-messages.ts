import type { Long } from "protobufjs";

// The inference messages of `grpc_service.proto`. Decoded 64-bit integers are `Long`s.

export type Int64 = Long | number | string;

export interface InferParameter {
  /** The name of the field that is set. Only on decoded messages. */
  readonly parameter_choice?: string;
  readonly bool_param?: boolean;
  readonly int64_param?: Int64;
  readonly uint64_param?: Int64;
  readonly double_param?: number;
  readonly string_param?: string;
}

export type InferParameters = Readonly<Record<string, InferParameter>>;

export interface InferTensor {
  readonly name: string;
  readonly datatype: string;
  readonly shape: readonly Int64[];
  readonly parameters?: InferParameters;
  /** Typed contents, such as `fp32_contents`. */
  readonly contents?: Readonly<Record<string, readonly unknown[]>> | null;
}

interface InferMessage {
  readonly model_name: string;
  readonly model_version: string;
  readonly id?: string;
  readonly parameters?: InferParameters;
}

export interface ModelInferRequest extends InferMessage {
  readonly inputs: readonly InferTensor[];
  readonly outputs?: readonly { readonly name: string; readonly parameters?: InferParameters }[];
  readonly raw_input_contents: readonly Uint8Array[];
}

export interface ModelInferResponse extends InferMessage {
  readonly outputs: readonly InferTensor[];
  readonly raw_output_contents: readonly Uint8Array[];
}

export interface ModelStreamInferResponse {
  readonly error_message?: string;
  /** With an error, only the request's `id`. */
  readonly infer_response?: Partial<ModelInferResponse> | null;
}
