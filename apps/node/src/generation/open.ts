import { PollenError } from "@pollen-ml/core";
import { formatLayers, isLayerRange, leastServedLayers } from "@pollen-ml/dust-client/coverage";
import type { Model } from "@pollen-ml/model-runtime";
import type { ModelFiles } from "@pollen-ml/text-models";
import { LanguageModel, type Layers } from "@pollen-ml/text-models/generation";
import type { SourceContext } from "../serve/sources.js";
import { MEBIBYTE } from "./flags.js";

/** A language model as two models: the one that writes text, and this node's layers, which peers use too. */
export async function openLanguageModel(
  files: ModelFiles,
  context: SourceContext,
  signal?: AbortSignal,
): Promise<Model[]> {
  const { pool, device, precision, blocks, cacheMemory, log } = context;
  const cacheBytes = cacheMemory && cacheMemory * MEBIBYTE;
  const model = await LanguageModel.open(files, { pool, device, precision, cacheBytes, signal });
  const total = model.layerCount;
  const layers = blocks === "auto" ? await chooseLayers(model, context) : (blocks ?? { from: 0, to: total });
  log.info(`loading layers ${formatLayers([layers])} of the ${total} of '${model.name}'`);
  const span = await model.loadSpan(layers);
  try {
    let decoder: Model = span;
    if (layers.to - layers.from < total) {
      const { LayerChain } = await import("@pollen-ml/dust-client");
      decoder = new LayerChain(model.decoderInfo, {
        local: span,
        replaysSteps: !model.isExact,
        swarm: () => context.swarm().member,
      });
    }
    span.dependent = await model.generator(decoder);
    return [span.dependent, span];
  } catch (error) {
    await span.stop();
    throw error;
  }
}

async function chooseLayers(
  model: LanguageModel,
  { swarm, pool, blocksMemory }: SourceContext,
): Promise<Layers> {
  const { routes } = await swarm().connect();
  const announced = routes.flatMap(({ model: { info, replicas } }) => {
    const { layers } = info;
    // A dead peer's announcement outlives it, and this node may be here to replace it.
    const fits = isLayerRange(layers) && layers.weights === model.weights;
    return fits ? replicas.map(async ({ health }) => ((await health?.probe()) ? [layers] : [])) : [];
  });
  const served = (await Promise.all(announced)).flat();
  const room = blocksMemory ? blocksMemory * MEBIBYTE : pool.freeBytes;
  const chosen = leastServedLayers(served, model.layerCount, (layers) => model.bytesOf(layers) <= room);
  if (chosen) return chosen;
  const limit = `${Math.floor(room / MEBIBYTE)} MiB (--blocks-memory)`;
  throw new PollenError(
    "LIMIT_EXCEEDED",
    `none of the least-served layers of '${model.name}' fits in ${limit}`,
  );
}
