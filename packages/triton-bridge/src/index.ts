export { Tensor } from "@pollen-ml/tensor-serialization";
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
export { type Inputs, type NestedValues, type TensorLike, toTensors } from "./client/inputs.js";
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
export { parseJson, stringifyElements, type WireResponse } from "./protocol/index.js";
