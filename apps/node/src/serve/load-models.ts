import { invalidArgument, PollenError, toPollenError } from "@pollen-ml/core";
import type { ModelRegistry } from "@pollen-ml/model-runtime";
import { ModelRepository } from "@pollen-ml/triton-bridge/repository";
import type { Logger } from "pino";
import type { ServeOptions } from "../commands/serve.js";
import type { Source } from "./sources.js";

/** Loads what the node starts with. Any failure stops the start, except a hub that is out of reach. */
export async function loadModels(
  registry: ModelRegistry,
  sources: readonly Source[],
  options: ServeOptions,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  const { modelControlMode, loadModel = [] } = options;
  const available = await registry.availableNames();
  const unknown = loadModel.find((name) => name !== "*" && !available.includes(name));
  if (unknown)
    throw invalidArgument(`--load-model: there is no model '${unknown}'; there are [${available}]`);
  const loadsAll = ["none", "poll"].includes(modelControlMode) || loadModel.includes("*");

  const unreachable: PollenError[] = [];
  for (const [index, source] of sources.entries()) {
    const names = await source.names();
    if (names.length === 0 && modelControlMode === "none") {
      const expected = "model.onnx, or folders such as NAME/1/model.onnx";
      throw new PollenError("NOT_FOUND", `${options.models[index]} holds no model: expected ${expected}`);
    }
    for (const name of names) {
      if (source instanceof ModelRepository && !loadsAll && !loadModel.includes(name)) continue;
      if (registry.isLoadedAsStep(name)) continue;
      signal.throwIfAborted();
      await registry.load(name, { signal }).catch(async (cause) => {
        const error = toPollenError(cause);
        if (source instanceof ModelRepository || source.kind !== "hub" || error.code !== "UNAVAILABLE")
          throw error;
        unreachable.push(new PollenError(error.code, `cannot serve '${name}': ${error.message}`));
        await registry.unload(name);
      });
    }
  }
  if (unreachable.length > 0 && registry.models().length === 0) throw unreachable[0];
  if (options.blocks && !registry.localModels().some(({ info }) => info.layers))
    log.warn("--blocks has no effect: it needs a language model to serve");
  for (const { message } of unreachable) log.warn(message);
}
