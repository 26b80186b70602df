export { BaseModel } from "./base-model.js";
export type {
  InferRequest,
  InferResponse,
  Model,
  ModelInfo,
  Parameters,
  ParameterValue,
  Router,
  SequenceStep,
  TensorInfo,
  Tensors,
} from "./model.js";
export { onnxFingerprint } from "./onnx/fingerprint.js";
export { deferOnnxModel, loadOnnxModel, type OnnxModelOptions } from "./onnx/load.js";
export type { Device } from "./onnx/messages.js";
export { SessionGroup, type SessionGroupOptions } from "./onnx/session-group.js";
export { ComputePool, type ComputePoolOptions } from "./pool/compute-pool.js";
export { type IndexEntry, type LoadOptions, ModelRegistry, type ModelSource } from "./registry.js";
export { abortListeners } from "./scheduler/abort-listeners.js";
export type { BatchRunner, QueuePolicy, SchedulerOptions } from "./scheduler/options.js";
export { mergeRows, splitRows } from "./scheduler/rows.js";
export { ScheduledModel } from "./scheduler/scheduled-model.js";
export { ModelStatistics, Tally } from "./statistics.js";
export { rowCount } from "./validate.js";
