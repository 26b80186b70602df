export { PollenError } from "@pollen-ml/core";
export { fromValues, Tensor, toValues } from "@pollen-ml/tensor-serialization";
export {
  ClientClosedError,
  ClientTimeoutError,
  ClientValueError,
  ConnectionError,
  InferenceServerError,
  InvalidUrlError,
  ModelClientError,
  ModelDoesntSupportBatchingError,
  ModelUnavailableError,
} from "./client/errors.js";
export { type Inputs, toTensors } from "./client/inputs.js";
export { ModelClient } from "./client/model-client.js";
export type {
  CallOptions,
  InferOptions,
  LoadOptions,
  ModelClientOptions,
  UnloadOptions,
} from "./client/options.js";
export type { RequestHeaders, TlsOptions } from "./client/transport.js";
export {
  createConfig,
  DeviceKind,
  type DynamicBatcher,
  formatConfigText,
  type ModelConfig,
  ModelConfigGenerator,
  type ModelConfigInit,
  ModelConfigParser,
  type ModelWarmup,
  type ParsedConfig,
  parseConfigJson,
  parseConfigText,
  type QueuePolicy,
  type TensorSpec,
  TimeoutAction,
  TritonModelConfig,
  type TritonModelConfigInit,
  type WarmupInput,
} from "./config/index.js";
export { batch, fillOptionals, groupByKeys, sample } from "./functions/request-helpers.js";
export { firstValue, groupByValues, padBatch } from "./functions/row-helpers.js";
export type {
  BoundConfig,
  CallContext,
  FunctionModel,
  FunctionRequest,
  InferFunc,
  InputsOf,
  ModelContext,
  OutputsOf,
  TensorFunc,
} from "./functions/types.js";
export { parseJson, stringifyElements, type WireResponse } from "./protocol/index.js";
export type { NestedValues, TensorLike } from "./protocol/tensor-like.js";
export { type Binding, Triton, type TritonOptions } from "./triton.js";
