import type { ReplicatedModel } from "@pollen-ml/dust-client";
import { formatLayers, isLayerRange, missingLayers } from "@pollen-ml/dust-client/coverage";
import type { LayerRange, Model } from "@pollen-ml/model-runtime";
import type { CacheUsage, SpanModel } from "@pollen-ml/text-models/generation";
import type { PeerStatus } from "../swarm/status.js";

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

/** A dead peer's announcement outlives it. One that is not connected is pinged, and left out once that has failed. */
function isReachable(model: Model, peers: readonly PeerStatus[]): boolean {
  const { replicas } = model as Partial<ReplicatedModel>;
  for (const { health } of replicas ?? []) {
    if (health && !health.banned && !peers.some(({ id, connected }) => connected && id === health.peerId))
      void health.probe().then((answers) => answers || health.ban());
  }
  return replicas?.some(({ usable }) => usable) ?? true;
}

export function describeLanguageModels(
  models: readonly Model[],
  peers: readonly PeerStatus[],
): LanguageModelStatus[] {
  const groups = new Map<string, { name: string; total: number; spans: LayerRange[]; own?: SpanModel }>();
  for (const model of models) {
    const { layers } = model.info;
    if (!isLayerRange(layers)) continue;
    const group = groups.get(layers.weights) ?? { name: layers.model, total: layers.total, spans: [] };
    groups.set(layers.weights, group);
    if (isReachable(model, peers)) group.spans.push(layers);
    if ("attentionCache" in model) group.own = model as SpanModel;
  }
  return Array.from(groups, ([weights, { name, total, spans, own }]) => ({
    name,
    weights,
    layerCount: total,
    served: formatLayers(spans.sort((a, b) => a.from - b.from || a.to - b.to)) || "none",
    missing: formatLayers(missingLayers(spans, total)),
    own: own && formatLayers([own.layers]),
    cache: own?.attentionCache,
  }));
}
