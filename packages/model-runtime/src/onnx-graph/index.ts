export { OnnxGraph, type OnnxGraphOptions, type SaveOptions } from "./graph.js";
export type { Attribute, Dimension, ExternalTensor } from "./messages.js";
export { ONNX_TYPES } from "./schema.js";
export { WeightFile, type WeightSlot } from "./weight-file.js";
