export { deserializeTensorAsync, serializeTensorAsync } from "./background.js";
export { fromTorchDtype, toTorchDtype } from "./dtypes.js";
export {
  Compression,
  ExpertInfo,
  ExpertRequest,
  ExpertResponse,
  ExpertUID,
  type MessageCodec,
  TensorMessage,
} from "./messages.js";
export { msgpack } from "./msgpack.js";
export {
  BatchTensorDescriptor,
  type BatchTensorDescriptorInit,
  DictionaryDHTValue,
  type DictionaryEntry,
  Float,
  Tuple,
} from "./msgpack-types.js";
export { canCompress, deserializeTensor, type SerializeOptions, serializeTensor } from "./serialize.js";
export {
  type CombineOptions,
  combineFromStreaming,
  STREAMING_CHUNK_BYTES,
  splitForStreaming,
  TensorAssembler,
} from "./streaming.js";
