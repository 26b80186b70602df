export type { Layers, WeightPrecision } from "./decoder/layers.js";
export { LanguageModel, type LanguageModelOptions } from "./language-model.js";
export type { CacheUsage } from "./span/attention-cache.js";
export type { SpanModel } from "./span/span-model.js";
