import type { Parameters, SequenceStep } from "@pollen-ml/model-runtime";
import type { ModelConfigInit } from "../config/model-config.js";
import type { RequestHeaders, TlsOptions } from "./transport.js";

export interface ModelClientOptions {
  /** Default `""`: the server picks. */
  readonly modelVersion?: string | number;
  /** Bounds waiting for the server and the model, and loading. Default 300,000. */
  readonly initTimeoutMs?: number;
  /** Default 60,000. */
  readonly inferenceTimeoutMs?: number;
  /** Sent with every call, such as `authorization`. */
  readonly headers?: RequestHeaders;
  /** For `https://` and `grpcs://`. */
  readonly tls?: TlsOptions;
  /**
   * gRPC to a Pollen server: send requests on short-lived `ModelStreamInfer` calls, which is faster.
   * Default true. Turn it off behind a proxy that counts, traces or authorises `ModelInfer` calls.
   */
  readonly reuseStreams?: boolean;
}

export interface CallOptions {
  readonly signal?: AbortSignal;
  /** Replaces the client's timeout for this call. */
  readonly timeoutMs?: number;
}

export interface InferOptions extends CallOptions {
  /** Default: a count from `"0"`. */
  readonly requestId?: string;
  readonly parameters?: Parameters;
  /** Added to the client's own. */
  readonly headers?: RequestHeaders;
  /** The outputs to return. Default: all. */
  readonly outputs?: readonly string[];
  /** 1 is served first. */
  readonly priority?: number;
  readonly sequence?: SequenceStep;
}

export interface LoadOptions extends CallOptions {
  /** Replaces the repository's config. */
  readonly config?: ModelConfigInit;
}

export interface UnloadOptions extends CallOptions {
  readonly unloadDependents?: boolean;
}
