export { ModelConfigGenerator } from "./generator.js";
export { createConfig, parseConfigJson } from "./json.js";
export {
  type BatchInputConfig,
  type ControlConfig,
  type DynamicBatchingConfig,
  dataTypeOf,
  dtypeOf,
  type ModelConfig,
  type ModelConfigInit,
  type ModelInputConfig,
  type ModelTensorConfig,
  type QueuePolicyConfig,
  type SequenceBatchingConfig,
  type StateConfig,
  type VersionPolicyConfig,
  type WarmupConfig,
} from "./model-config.js";
export type { ParsedConfig } from "./normalise.js";
export { ModelConfigParser } from "./parser.js";
export { formatConfigText, parseConfigText } from "./text.js";
export {
  DeviceKind,
  type DynamicBatcher,
  type ModelWarmup,
  type QueuePolicy,
  type TensorSpec,
  TimeoutAction,
  TritonModelConfig,
  type TritonModelConfigInit,
  type WarmupInput,
} from "./triton-model-config.js";
