export { BaseModel } from "./base-model.js";
export { type EnsembleInit, EnsembleModel } from "./ensemble/ensemble-model.js";
export type { EnsembleStep } from "./ensemble/plan.js";
export type {
  InferRequest,
  InferResponse,
  LayerRange,
  Model,
  ModelInfo,
  Parameters,
  ParameterValue,
  Router,
  SequenceStep,
  TensorInfo,
  Tensors,
} from "./model.js";
export { OnDemandLoader } from "./on-demand.js";
export { sessionFailure } from "./onnx/device.js";
export { onnxFingerprint } from "./onnx/fingerprint.js";
export {
  deferOnnxModel,
  loadOnnxModel,
  type OnnxModelOptions,
  type OpenedRunner,
  openOnnxRunner,
} from "./onnx/load.js";
export type { Device } from "./onnx/messages.js";
export { SessionGroup, type SessionGroupOptions } from "./onnx/session-group.js";
export { ComputePool, type ComputePoolOptions } from "./pool/compute-pool.js";
export { letHeapGrow } from "./pool/heap-growth.js";
export { availableMemory } from "./pool/machine.js";
export { fromPortable, type PortableTensor, toPortable } from "./pool/portable-tensors.js";
export { answerCalls, WorkerChannel } from "./pool/worker-channel.js";
export { type IndexEntry, type LoadOptions, ModelRegistry, type ModelSource } from "./registry.js";
export { ResponseCache, ResponseStore } from "./response-cache.js";
export type { BatchRunner, Outcome, QueuePolicy, SchedulerOptions } from "./scheduler/options.js";
export { mergeRows, splitRows } from "./scheduler/rows.js";
export { ScheduledModel } from "./scheduler/scheduled-model.js";
export {
  type ImplicitState,
  type PinnedRequest,
  SequenceModel,
  type SequenceOptions,
} from "./sequences/sequence-model.js";
export { sequenceKey, Turns } from "./sequences/steps.js";
export { ModelStatistics, Tally } from "./statistics.js";
export { StreamingModel, type StreamingRequest } from "./streaming/streaming-model.js";
export { byteLength, copyOf, shapeKey, specNamed } from "./tensors.js";
export type { Span, TraceContext, Tracer } from "./tracing.js";
export { rowCount, shapeFits } from "./validate.js";
