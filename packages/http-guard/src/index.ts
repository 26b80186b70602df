export { type HttpGuardOptions, httpGuard } from "./guard.js";
export { isLoopback } from "./hosts.js";
export { Refusal, type RefusalReason } from "./refusal.js";
export { bearerToken, createBearerCheck, createTokenCheck } from "./token.js";
