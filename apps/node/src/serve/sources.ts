import { existsSync, statSync } from "node:fs";
import { basename, join, parse, resolve } from "node:path";
import { invalidArgument, PollenError } from "@pollen-ml/core";
import { isModelId, parseModelId } from "@pollen-ml/hub";
import {
  type ComputePool,
  type Device,
  loadOnnxModel,
  type Model,
  type ModelSource,
  type ResponseStore,
} from "@pollen-ml/model-runtime";
import { loadTokenizerModel } from "@pollen-ml/text-models";
import { ModelRepository } from "@pollen-ml/triton-bridge/repository";
import type { Logger } from "pino";
import type { ModelFlags } from "../commands/serve.js";
import type { NodeSwarm } from "../swarm/node-swarm.js";
import { ONNX_FILES, openModel } from "./open-model.js";

export interface SourceContext extends ModelFlags {
  readonly pool: ComputePool;
  readonly device: Device;
  readonly responses: ResponseStore;
  readonly log: Logger;
  /** Only once models are loading. */
  readonly swarm: () => NodeSwarm;
}

export type Source = ModelRepository | (ModelSource & { readonly kind: "file" | "hub" });

/** Works out what an argument of `pollen serve` is. A path that exists wins over a hub id. */
export async function resolveSource(argument: string, context: SourceContext): Promise<Source> {
  const { pool, device, responses, log } = context;
  const fromFiles = (signal?: AbortSignal) => openModel(argument, context, signal);

  if (!existsSync(argument)) {
    if (!isModelId(argument) || argument.endsWith(".onnx")) {
      throw new PollenError("NOT_FOUND", `'${argument}' is not a file, a folder or a hub id`);
    }
    return single("hub", parseModelId(argument).name, fromFiles);
  }

  const path = resolve(argument);
  if (!statSync(path).isDirectory())
    return single("file", parse(path).name, async () => [await loadOnnxModel(path, { pool, device })]);
  if (["config.json", ...ONNX_FILES].some((name) => existsSync(join(path, name))))
    return single("file", basename(path), fromFiles);

  return new ModelRepository(path, {
    pool,
    device,
    responses,
    backends: { tokenizer: loadTokenizerModel },
    awaitSteps: true,
    onWarning: (message) => log.warn(message),
  });
}

function single(
  kind: "file" | "hub",
  name: string,
  open: (signal?: AbortSignal) => Promise<Model[]>,
): Source {
  return {
    kind,
    names: async () => [name],
    open(_, { config, signal }) {
      if (config !== undefined)
        throw invalidArgument(`'${name}' is not in a repository, so it takes no config`);
      return open(signal);
    },
  };
}
