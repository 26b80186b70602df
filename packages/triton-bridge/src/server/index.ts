export { BodyReader } from "./http/body.js";
export { callerSignal } from "./http/caller-signal.js";
export type { ServerOptions, ServerTlsOptions, TraceOptions } from "./options.js";
export { startServer, type TritonServer } from "./server.js";
