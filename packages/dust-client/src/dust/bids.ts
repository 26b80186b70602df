import { invalidArgument } from "@pollen-ml/core";
import type { InferResponse, Parameters } from "@pollen-ml/model-runtime";
import { msgpack } from "@pollen-ml/tensor-serialization/hivemind";

/** The key of a bid in a hivemind request's metadata. */
export const BID_KEY = "__dust";
/** The key of what was charged, in a reply's parameters or metadata. Present whenever a bid was made. */
export const CHARGED_KEY = "dust_charged";

/** A bid as it came from outside. Negative counts as zero. */
export function parseBid(value: unknown): number {
  const bid = typeof value === "bigint" ? Number(value) : value;
  if (typeof bid === "number" && !Number.isNaN(bid)) return Math.max(0, bid);
  const given = typeof bid === "number" || bid === null ? bid : `a value of type ${typeof bid}`;
  throw invalidArgument(`a bid of dust must be a number, not ${given}`);
}

/** What a caller's parameters bid, unchecked. */
export function askedIn(parameters: Parameters | undefined): unknown {
  return parameters?.dust ?? parameters?.[BID_KEY];
}

/** A model that calls others passes its parameters on, and each of them would take the bid again. */
export function withoutBid(parameters: Parameters | undefined): Parameters | undefined {
  if (askedIn(parameters) === undefined) return parameters;
  const { dust, __dust, ...others } = parameters as Parameters;
  return others;
}

export function chargedIn({ parameters }: InferResponse): number {
  return Math.max(0, Number(parameters?.[CHARGED_KEY]) || 0);
}

export function withCharge(response: InferResponse, charged: number): InferResponse {
  return { outputs: response.outputs, parameters: { ...response.parameters, [CHARGED_KEY]: charged } };
}

/** The msgpack map in a hivemind message, which may be absent. */
export function readMetadata(metadata: Uint8Array | undefined): Map<unknown, unknown> {
  const value = metadata?.length ? (msgpack.decode(metadata) ?? {}) : {};
  if (value instanceof Map) return value;
  if (Object.getPrototypeOf(value) === Object.prototype) return new Map(Object.entries(value));
  throw invalidArgument("the metadata of a request must be a msgpack map");
}
