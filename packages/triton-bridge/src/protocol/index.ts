export {
  decodeGrpcRequest,
  decodeGrpcResponse,
  encodeGrpcRequest,
  encodeGrpcResponse,
} from "./grpc-infer.js";
export type { ModelInferRequest, ModelStreamInferResponse } from "./grpc-messages.js";
export {
  type ControlMessage,
  type ControlMethod,
  inferenceService,
} from "./grpc-service.js";
export { HEADER_LENGTH, type HttpBody } from "./http-body.js";
export {
  decodeHttpRequest,
  decodeHttpResponse,
  encodeHttpRequest,
  encodeHttpResponse,
} from "./http-infer.js";
export { parseJson, stringifyElements } from "./json.js";
export type { WireRequest, WireResponse } from "./messages.js";
export { codeOfGrpcStatus, TRITON_GRPC_STATUS, TRITON_HTTP_STATUS } from "./status.js";
