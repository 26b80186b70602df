import type { IncomingHttpHeaders } from "node:http";
import type { Model } from "@pollen-ml/model-runtime";
import type { WireRequest } from "../protocol/index.js";

/** Gives a decoded request what comes with its call: the signal of the caller leaving, and its trace. */
export function attachCaller(
  request: WireRequest,
  model: Model,
  signal: AbortSignal,
  { traceparent }: IncomingHttpHeaders,
): WireRequest {
  request.signal = signal;
  if (model.tracer && traceparent) request.trace = { traceparent: String(traceparent) };
  return request;
}
