import type { LayerRange } from "@pollen-ml/model-runtime";

// No libp2p is imported here, so that status pages can use it on a node without a swarm.

export type Layers = Pick<LayerRange, "from" | "to">;

/** The most layers that an announcement may claim, since counting them takes memory. */
const MAX_LAYERS = 1024;

/** Peers may announce anything. */
export function isLayerRange(value: unknown): value is LayerRange {
  const { model, weights, from, to, total } = (value ?? {}) as LayerRange;
  const isNamed = typeof model === "string" && typeof weights === "string";
  return (
    isNamed &&
    [from, to, total].every(Number.isInteger) &&
    from >= 0 &&
    from < to &&
    to <= total &&
    total <= MAX_LAYERS
  );
}

/** The runs of layers that exactly `count` spans hold. The fewest that any layer has, by default. */
function runsServedBy(spans: readonly Layers[], total: number, count?: number): Layers[] {
  const servers = Array.from(
    { length: total },
    (_, layer) => spans.filter(({ from, to }) => from <= layer && layer < to).length,
  );
  const wanted = count ?? Math.min(...servers);
  const runs: { from: number; to: number }[] = [];
  for (let layer = 0; layer < total; layer++) {
    if (servers[layer] !== wanted) continue;
    const last = runs.at(-1);
    if (last?.to === layer) last.to++;
    else runs.push({ from: layer, to: layer + 1 });
  }
  return runs;
}

export function missingLayers(spans: readonly Layers[], total: number): Layers[] {
  return runsServedBy(spans, total, 0);
}

/** The longest run of the least-served layers, cut to what `fits`. Nothing if not even one layer does. */
export function leastServedLayers(
  spans: readonly Layers[],
  total: number,
  fits: (layers: Layers) => boolean,
): Layers | undefined {
  const [run] = runsServedBy(spans, total).sort((a, b) => b.to - b.from - (a.to - a.from));
  for (let { to } = run; to > run.from; to--) if (fits({ from: run.from, to })) return { from: run.from, to };
  return undefined;
}

/** As `--blocks` takes them. */
export function formatLayers(runs: readonly Layers[]): string {
  return runs.map(({ from, to }) => `${from}:${to}`).join(", ");
}
