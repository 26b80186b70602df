import { existsSync, statSync } from "node:fs";
import { basename, join, parse, resolve } from "node:path";
import { invalidArgument, PollenError } from "@pollen-ml/core";
import { type HubOptions, isModelId, openRepository, parseModelId } from "@pollen-ml/hub";
import {
  type ComputePool,
  type Device,
  loadOnnxModel,
  type Model,
  type ModelSource,
} from "@pollen-ml/model-runtime";
import { ModelRepository } from "@pollen-ml/triton-bridge/repository";
import type { Logger } from "pino";
import { formatBytes, progressBar } from "../cli/progress.js";

export interface SourceContext {
  readonly pool: ComputePool;
  readonly device: Device;
  readonly log: Logger;
}

export interface Source extends ModelSource {
  readonly kind: "file" | "repository" | "hub";
}

const ONNX_FILES = ["onnx/model.onnx", "model.onnx"];

/** Works out what an argument of `pollen serve` is. A path that exists wins over a hub id. */
export async function resolveSource(argument: string, context: SourceContext): Promise<Source> {
  const { pool, device, log } = context;
  const onnx = async (name: string, path: string) => [await loadOnnxModel(path, { name, pool, device })];

  if (!existsSync(argument)) {
    if (!isModelId(argument) || argument.endsWith(".onnx")) {
      throw new PollenError("NOT_FOUND", `'${argument}' is not a file, a folder or a hub id`);
    }
    const { name } = parseModelId(argument);
    return single("hub", name, async (signal) => onnx(name, await downloadOnnx(argument, log, signal)));
  }

  const path = resolve(argument);
  if (!statSync(path).isDirectory())
    return single("file", parse(path).name, () => onnx(parse(path).name, path));
  const file = ONNX_FILES.map((name) => join(path, name)).find(existsSync);
  if (file) return single("file", basename(path), () => onnx(basename(path), file));

  const repository = new ModelRepository(path, { pool, device, onWarning: (message) => log.warn(message) });
  return {
    kind: "repository",
    names: () => repository.names(),
    open: (name, options) => repository.open(name, options),
  };
}

function single(
  kind: Source["kind"],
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

async function downloadOnnx(reference: string, log: Logger, signal?: AbortSignal): Promise<string> {
  const repository = await openRepository(reference, { signal });
  const model = ONNX_FILES.find((path) => repository.has(path));
  if (!model)
    throw new PollenError("UNSUPPORTED", `${reference} has no ${ONNX_FILES.join(" or ")}; export it to ONNX`);
  // Weights past 2 GB lie beside the graph, as model.onnx_data or the like.
  for (const path of repository.files.filter((file) => file.startsWith(model))) {
    const { onProgress, stop } = downloadProgress(log);
    await repository.download(path, { onProgress }).finally(stop);
  }
  return join(repository.folder, model);
}

function downloadProgress(log: Logger): Pick<HubOptions, "onProgress"> & { stop(): void } {
  let bar: ReturnType<typeof progressBar> | undefined;
  return {
    onProgress({ id, path, receivedBytes, totalBytes }) {
      if (!bar) log.info(`downloading ${path} of ${id} (${formatBytes(totalBytes)})`);
      bar ??= progressBar(path, formatBytes);
      bar.update(receivedBytes, totalBytes);
    },
    stop: () => bar?.stop(),
  };
}
