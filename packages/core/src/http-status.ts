import { ERROR_CODES, type ErrorCode } from "./errors.js";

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

/** The code of a failed response. */
export function codeOfHttpStatus(status: number): ErrorCode {
  // 429 and 502 come from proxies in front of a server that is busy or down.
  if (status === 429 || status === 502) return "UNAVAILABLE";
  if (status === 500) return "INTERNAL";
  const code = ERROR_CODES.find((candidate) => HTTP_STATUS[candidate] === status);
  return code ?? (status >= 400 && status < 500 ? "INVALID_ARGUMENT" : "INTERNAL");
}
