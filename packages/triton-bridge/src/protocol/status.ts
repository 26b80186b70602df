import { ERROR_CODES, type ErrorCode, HTTP_STATUS } from "@pollen-ml/core";

/** Triton's HTTP status for each code. It reports a queue timeout as 503 and most refusals as 400. */
export const TRITON_HTTP_STATUS: Readonly<Record<ErrorCode, number>> = {
  ...HTTP_STATUS,
  ALREADY_EXISTS: 400,
  LIMIT_EXCEEDED: 400,
  CANCELLED: 400,
  DEADLINE_EXCEEDED: 503,
};

/** Each code's namesake among gRPC's statuses, as numbers so that HTTP users need not load grpc-js. */
const GRPC_STATUS: Readonly<Record<ErrorCode, number>> = {
  CANCELLED: 1,
  INVALID_ARGUMENT: 3,
  DEADLINE_EXCEEDED: 4,
  NOT_FOUND: 5,
  ALREADY_EXISTS: 6,
  PERMISSION_DENIED: 7,
  LIMIT_EXCEEDED: 8,
  FAILED_PRECONDITION: 9,
  UNSUPPORTED: 12,
  INTERNAL: 13,
  UNAVAILABLE: 14,
  DATA_LOSS: 15,
  UNAUTHENTICATED: 16,
};

/** Triton's gRPC status for each code. */
export const TRITON_GRPC_STATUS: Readonly<Record<ErrorCode, number>> = {
  ...GRPC_STATUS,
  LIMIT_EXCEEDED: GRPC_STATUS.INVALID_ARGUMENT,
  FAILED_PRECONDITION: GRPC_STATUS.INVALID_ARGUMENT,
  DEADLINE_EXCEEDED: GRPC_STATUS.UNAVAILABLE,
};

export function codeOfGrpcStatus(status: number): ErrorCode {
  return ERROR_CODES.find((code) => GRPC_STATUS[code] === status) ?? "INTERNAL";
}
