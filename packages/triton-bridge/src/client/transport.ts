import { type Limit, messageOf } from "@pollen-ml/core";
import type { ModelConfig } from "../config/model-config.js";
import type { ModelId, WireRequest, WireResponse } from "../protocol/messages.js";
import type { Endpoint } from "./endpoint.js";
import { InferenceServerError } from "./errors.js";

/** HTTP headers or gRPC metadata. */
export type RequestHeaders = Readonly<Record<string, string>>;

/** PEM text or bytes. */
export interface TlsOptions {
  /** The authorities to trust in place of Node's own. */
  readonly ca?: string | Buffer;
  /** The client's certificate and key, for servers that ask for one. */
  readonly cert?: string | Buffer;
  readonly key?: string | Buffer;
  /** The name to check the server's certificate against, where it is not the URL's host. */
  readonly servername?: string;
}

/** Work in flight. An `AbortController` for each would cost as much as encoding a small request. */
export interface Call<T> {
  readonly result: Promise<T>;
  cancel(): void;
}

/** A stream in flight. */
export interface Feed<T> {
  readonly items: AsyncIterable<T>;
  cancel(): void;
}

export type Probe = "live" | "ready" | "model";

export interface LoadRequest {
  /** Config JSON that replaces the repository's. */
  readonly config?: string;
}

/** One protocol's way of asking a server about one model. Methods throw at once for arguments that they cannot encode. */
export interface Transport {
  probe(what: Probe): Call<boolean>;
  config(): Call<ModelConfig>;
  /** `headers` replace the transport's own. */
  infer(request: WireRequest, headers: RequestHeaders | undefined): Call<WireResponse>;
  /** Every response to a request. Only gRPC has it. */
  stream?(request: WireRequest, headers: RequestHeaders | undefined): Feed<WireResponse>;
  load(request: LoadRequest): Call<unknown>;
  unload(unloadDependents: boolean): Call<unknown>;
  close(): Promise<void>;
}

export interface TransportOptions {
  readonly endpoint: Endpoint;
  readonly model: ModelId;
  readonly tls?: TlsOptions;
  readonly headers: RequestHeaders;
  readonly reuseStreams: boolean;
}

/** Triton's own limit on a message. */
export const MAX_RESPONSE_BYTES: Limit = { name: "MAX_RESPONSE_BYTES", max: 2 ** 31 - 1, unit: "bytes" };

export function unreadableAnswer({ url }: Endpoint, cause: unknown): InferenceServerError {
  return new InferenceServerError("INTERNAL", `cannot read the answer from ${url}: ${messageOf(cause)}`, {
    cause,
  });
}
