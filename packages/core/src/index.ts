export {
  ERROR_CODES,
  type ErrorCode,
  invalidArgument,
  messageOf,
  PollenError,
  toPollenError,
} from "./errors.js";
export { HTTP_STATUS } from "./http-status.js";
export { checkLimit, type Limit, limitExceeded, MAX_TIMER_MS } from "./limits.js";
