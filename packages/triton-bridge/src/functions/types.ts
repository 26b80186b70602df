import type { Device, InferRequest, Tensors } from "@pollen-ml/model-runtime";
import type { DataOf, DType, Tensor, ValueOf } from "@pollen-ml/tensor-serialization";
import type { TensorSpec, TritonModelConfig } from "../config/triton-model-config.js";
import type { TensorLike } from "../protocol/tensor-like.js";

/** An unnamed tensor is called `INPUT_1`, `OUTPUT_1` and so on, by its position. */
export type BoundSpec = Omit<TensorSpec, "name"> & { readonly name?: string };

type NameOf<Spec, Role extends string> = Spec extends { readonly name: infer Name extends string }
  ? Name
  : `${Role}_${number}`;
type Nested<T> = T | readonly Nested<T>[];
type OutputValue<D extends DType> =
  Tensor<D> | DataOf[D] | Nested<D extends "INT64" | "UINT64" ? number | bigint : ValueOf<D>>;

export type InputsOf<Specs extends readonly BoundSpec[]> = {
  readonly [Spec in Specs[number] as NameOf<Spec, "INPUT">]:
    | Tensor<Spec["dtype"]>
    | (Spec extends { readonly optional: true } ? undefined : never);
};

export type OutputsOf<Specs extends readonly BoundSpec[]> = {
  readonly [Spec in Specs[number] as NameOf<Spec, "OUTPUT">]: OutputValue<Spec["dtype"]>;
};

export type Outputs = Readonly<Record<string, TensorLike>>;

export interface FunctionRequest<In = Tensors>
  extends Pick<InferRequest, "id" | "outputs" | "parameters" | "sequence" | "signal"> {
  readonly inputs: In;
}

export interface ModelContext {
  /** With the inputs and outputs as the function sees them. */
  readonly config: TritonModelConfig;
  /** Where the operator wants models to run. */
  readonly device: Device;
  /** The version's folder, for a model in a repository. */
  readonly folder?: string;
}

export interface CallContext extends ModelContext {
  readonly requests: readonly FunctionRequest<unknown>[];
  /** The first of them, and under `sample` the only one. */
  readonly request: FunctionRequest<unknown>;
}

/**
 * Answers each request, in order. An `Error` in the list fails that request alone. The function of a
 * decoupled model yields any number of such lists, with `undefined` for a request that gets nothing this time.
 */
export type InferFunc<In = Tensors, Out = Outputs> = (
  requests: readonly FunctionRequest<In>[],
  context: ModelContext,
) =>
  | readonly (Out | Error)[]
  | Promise<readonly (Out | Error)[]>
  | AsyncIterable<readonly (Partial<Out> | Error | undefined)[]>;

/** Tensors in and tensors out. `batch` and `sample` make an `InferFunc` of it. */
export type TensorFunc<In = Tensors, Out = Outputs> = (
  inputs: In,
  context: CallContext,
) => Out | Promise<Out> | AsyncIterable<Partial<Out>>;

export const BOUND_CONFIG_KEYS = [
  "batching",
  "maxBatchSize",
  "batcher",
  "decoupled",
  "responseCache",
  "modelWarmup",
  "backendParameters",
] as const;

export type BoundConfig = Partial<Pick<TritonModelConfig, (typeof BOUND_CONFIG_KEYS)[number]>>;

/** A function with its inputs and outputs. A repository's `model.js` exports one as its default. */
export interface FunctionModel<
  Ins extends readonly BoundSpec[] = readonly BoundSpec[],
  Outs extends readonly BoundSpec[] = readonly BoundSpec[],
> {
  readonly inputs: Ins;
  readonly outputs: Outs;
  /** Each function in a list is one instance, which gets one call at a time unless the model is decoupled. */
  readonly inferFunc: NoInfer<
    InferFunc<InputsOf<Ins>, OutputsOf<Outs>> | readonly InferFunc<InputsOf<Ins>, OutputsOf<Outs>>[]
  >;
  readonly config?: BoundConfig;
  /** Whether the names, dtypes and shapes of the outputs are checked. True by default. */
  readonly strict?: boolean;
}
