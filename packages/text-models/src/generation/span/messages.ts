import type { Device, PortableTensor } from "@pollen-ml/model-runtime";
import type { DecoderConfig } from "../decoder/config.js";
import type { Layers } from "../decoder/layers.js";
import type { CacheUsage, Claim } from "./attention-cache.js";
import type { Sampling } from "./sampling.js";

export interface SpanSettings extends Layers {
  readonly path: string;
  readonly config: DecoderConfig;
  readonly threads: number;
  readonly device: Device;
  readonly cacheBytes: number;
}

export interface Step extends Claim, Sampling {
  /** Token ids, or hidden states. */
  readonly input: Int32Array | Float32Array;
  readonly exitLayer: number;
  /** After how many of its last tokens the next is chosen. */
  readonly predictions: number;
  /** How many more steps the span may take by itself, each with the token that the last chose. */
  readonly ahead: number;
  /** How many of the likeliest tokens to report beside the chosen one. No probabilities at all when absent. */
  readonly topLogprobs: number | undefined;
  readonly wantsLogits: boolean;
}

/** The steps of a batch have equally many tokens, and leave at the same layer. */
export type SpanCall =
  | [kind: "load", settings: SpanSettings]
  | [kind: "step", steps: readonly Step[], ahead: number]
  | [kind: "close", session: string]
  | [kind: "expire", idleMs: number]
  | [kind: "release"];

export type SpanReply = [usage: CacheUsage, outputs?: PortableTensor[][]];
