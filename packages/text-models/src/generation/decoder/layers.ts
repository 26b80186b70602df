import { invalidArgument } from "@pollen-ml/core";
import type { DecoderConfig } from "./config.js";

export type WeightPrecision = "fp32" | "int8" | "int4";

/** Layers `from` up to, but not including, `to`. */
export interface Layers {
  readonly from: number;
  readonly to: number;
}

/** With their scales and offsets, as ONNX Runtime holds them. */
const BYTES_PER_WEIGHT: Readonly<Record<WeightPrecision, number>> = { fp32: 4, int8: 1.25, int4: 0.75 };

export function checkLayers({ from, to }: Layers, total: number, model: string): void {
  if (Number.isInteger(from) && Number.isInteger(to) && from >= 0 && from < to && to <= total) return;
  throw invalidArgument(`'${model}' has layers 0:${total}, which do not include ${from}:${to}`);
}

/** An error in the head goes straight into the logits, so it keeps 8 bits. */
export function headPrecision(precision: WeightPrecision): WeightPrecision {
  return precision === "int4" ? "int8" : precision;
}

/** The memory that some layers' weights take. The embeddings stay on disk. */
export function weightBytes(config: DecoderConfig, { from, to }: Layers, precision: WeightPrecision): number {
  const { width, heads, keyHeads, headWidth, feedForwardWidth, vocabulary, layers } = config;
  const perLayer = width * (2 * (heads + keyHeads) * headWidth + 3 * feedForwardWidth);
  const head = to === layers.length ? width * vocabulary * BYTES_PER_WEIGHT[headPrecision(precision)] : 0;
  return (to - from) * perLayer * BYTES_PER_WEIGHT[precision] + head;
}
