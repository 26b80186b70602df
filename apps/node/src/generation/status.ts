import { formatLayers, isLayerRange, missingLayers } from "@pollen-ml/dust-client/coverage";
import type { LayerRange, Model } from "@pollen-ml/model-runtime";
import type { CacheUsage, SpanModel } from "@pollen-ml/text-models/generation";

/** How much of a language model the swarm has. Layers are written as `--blocks` takes them. */
export interface LanguageModelStatus {
  readonly name: string;
  /** Models of one name that differ in this, such as by their precision, do not share layers. */
  readonly weights: string;
  readonly layerCount: number;
  readonly served: string;
  /** Empty when the model can run. */
  readonly missing: string;
  /** This node's layers, if it has any. */
  readonly own?: string;
  readonly cache?: CacheUsage;
}

export function describeLanguageModels(models: readonly Model[]): LanguageModelStatus[] {
  const groups = new Map<string, { spans: LayerRange[]; own?: SpanModel }>();
  for (const model of models) {
    const { layers } = model.info;
    if (!isLayerRange(layers)) continue;
    const group = groups.get(layers.weights) ?? { spans: [] };
    groups.set(layers.weights, group);
    group.spans.push(layers);
    if ("attentionCache" in model) group.own = model as SpanModel;
  }
  return Array.from(groups, ([weights, { spans, own }]) => {
    const [{ model: name, total }] = spans;
    return {
      name,
      weights,
      layerCount: total,
      served: formatLayers(spans.sort((a, b) => a.from - b.from || a.to - b.to)),
      missing: formatLayers(missingLayers(spans, total)),
      own: own && formatLayers([own.layers]),
      cache: own?.attentionCache,
    };
  });
}
