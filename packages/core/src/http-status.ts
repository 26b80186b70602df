import type { ErrorCode } from "./errors.js";

/** The usual HTTP status of each code. A door that imitates another server overrides single entries. */
export const HTTP_STATUS: Readonly<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: 400,
  NOT_FOUND: 404,
  ALREADY_EXISTS: 409,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  LIMIT_EXCEEDED: 413,
  FAILED_PRECONDITION: 400,
  UNSUPPORTED: 501,
  UNAVAILABLE: 503,
  DEADLINE_EXCEEDED: 504,
  CANCELLED: 499,
  DATA_LOSS: 500,
  INTERNAL: 500,
};
