import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { hubHome, withLock } from "@pollen-ml/hub";
import type { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import type { ModelFiles } from "./model-files.js";

export interface GraphRecipe {
  /** Tells apart the graphs of one model that may be in use together, such as its precisions. */
  readonly variant: string;
  /** Everything but the weights that decides the graph, the builder's own version included. */
  readonly settings: unknown;
  readonly weightPaths: readonly string[];
  /** May write weights into `folder`, where the graph will be saved. */
  build(folder: string): Promise<OnnxGraph>;
}

export interface GraphCacheOptions {
  /** Where built graphs are kept. By default `pollen` in `HF_ASSETS_CACHE`, which is `$HF_HOME/assets`. */
  readonly graphDirectory?: string;
  readonly signal?: AbortSignal;
}

const GRAPH_FILE = "model.onnx";

export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
}

/** The path of a model's ONNX graph, built on first use and again when the weights or settings change. */
export async function cachedGraph(
  files: ModelFiles,
  recipe: GraphRecipe,
  { graphDirectory, signal }: GraphCacheOptions = {},
): Promise<string> {
  const root = graphDirectory ?? join(process.env.HF_ASSETS_CACHE || join(hubHome(), "assets"), "pollen");
  const home = join(root, `${files.name}-${digest(files.folder)}`, recipe.variant);
  const weights = await Promise.all(recipe.weightPaths.map((path) => stat(path)));
  const folder = join(home, digest([recipe.settings, weights.map(({ size, mtimeMs }) => [size, mtimeMs])]));
  const path = join(folder, GRAPH_FILE);
  if (existsSync(path)) return path;

  const build = async () => {
    if (existsSync(path)) return;
    await mkdir(home, { recursive: true });
    // Whatever is here was built from earlier weights, or left by a build that was killed.
    for (const stale of await readdir(home)) await rm(join(home, stale), { recursive: true, force: true });
    const temporary = await mkdtemp(join(home, "building-"));
    const graph = await recipe.build(temporary);
    await graph.save(join(temporary, GRAPH_FILE), { externalData: true, signal });
    await rename(temporary, folder);
  };
  await withLock(`${home}.lock`, build, { signal });
  return path;
}
