export { type AbortListeners, abortListeners, abortReason, throwIfAborted } from "./abort.js";
export {
  ERROR_CODES,
  type ErrorCode,
  invalidArgument,
  messageOf,
  PollenError,
  toPollenError,
} from "./errors.js";
export { codeOfHttpStatus, HTTP_STATUS } from "./http-status.js";
export { checkLimit, type Limit, limitExceeded, MAX_TIMER_MS } from "./limits.js";
export { migrate } from "./migrate.js";
export { validate } from "./validate.js";
