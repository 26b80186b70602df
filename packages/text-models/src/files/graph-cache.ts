import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PollenError } from "@pollen-ml/core";
import { hubHome, withLock } from "@pollen-ml/hub";
import type { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import type { Checkpoint } from "./checkpoint.js";
import type { ModelFiles } from "./model-files.js";

export interface GraphRecipe {
  /** Tells apart the graphs of one model that may be in use together, such as its precisions. */
  readonly variant: string;
  /** Everything that decides the graph, with the identity of the weights and the builder's own version. */
  readonly settings: unknown;
  readonly checkpoint: Checkpoint;
  /** What `identifyWeights` gave for the checkpoint. */
  readonly identity: string;
  /** May write weights into `folder`, where the graph will be saved. */
  build(folder: string): Promise<OnnxGraph>;
}

export interface GraphCacheOptions {
  /** Where built graphs are kept. By default `pollen` in `HF_ASSETS_CACHE`, which is `$HF_HOME/assets`. */
  readonly graphDirectory?: string;
  readonly signal?: AbortSignal;
}

const GRAPH_FILE = "model.onnx";
const IDENTITY_FILE = "weights.sha256";
const HASHED_CHUNK_BYTES = 2 ** 20;

export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
}

function homeOf(files: ModelFiles, { graphDirectory }: GraphCacheOptions): string {
  const root = graphDirectory ?? join(process.env.HF_ASSETS_CACHE || join(hubHome(), "assets"), "pollen");
  return join(root, `${files.name}-${digest(files.folder)}`);
}

/**
 * Tells checkpoints apart on any machine: by the hub's commit, or else by a hash of all their bytes. That is
 * remembered until a file is touched.
 */
export async function identifyWeights(
  files: ModelFiles,
  checkpoint: Checkpoint,
  options: GraphCacheOptions,
): Promise<string> {
  if (files.commit) return files.commit;
  const paths = await Promise.all(checkpoint.paths.map((path) => files.download(path)));
  // A copy can keep a file's size and mtime, but not its ctime.
  const states = await Promise.all(paths.map((path) => stat(path)));
  const stamp = digest(states.map(({ ino, size, mtimeMs, ctimeMs }) => [ino, size, mtimeMs, ctimeMs]));
  const home = homeOf(files, options);
  const note = join(home, IDENTITY_FILE);
  const [known, knownStamp] = (await readFile(note, "utf8").catch(() => "")).split(" ");
  if (knownStamp === stamp) return known;

  const hash = createHash("sha256");
  const reading = { highWaterMark: HASHED_CHUNK_BYTES, signal: options.signal };
  for (const path of paths) for await (const chunk of createReadStream(path, reading)) hash.update(chunk);
  const identity = hash.digest("hex");
  // A read-only cache still serves the graphs that it has.
  await mkdir(home, { recursive: true })
    .then(() => writeFile(note, `${identity} ${stamp}`))
    .catch(() => {});
  return identity;
}

/** The path of a model's ONNX graph, built on first use and again when the settings change. */
export async function cachedGraph(
  files: ModelFiles,
  recipe: GraphRecipe,
  options: GraphCacheOptions,
): Promise<string> {
  const { signal } = options;
  const home = join(homeOf(files, options), recipe.variant);
  const folder = join(home, digest(recipe.settings));
  const path = join(folder, GRAPH_FILE);
  if (existsSync(path)) return path;

  const build = async () => {
    if (existsSync(path)) return;
    await mkdir(home, { recursive: true });
    // Whatever is here was built from earlier weights, or left by a build that was killed.
    for (const stale of await readdir(home)) await rm(join(home, stale), { recursive: true, force: true });
    const temporary = await mkdtemp(join(home, "building-"));
    const graph = await recipe.build(temporary);
    if ((await identifyWeights(files, recipe.checkpoint, options)) !== recipe.identity)
      throw new PollenError(
        "UNAVAILABLE",
        `the weights of ${files.reference} changed while it was being loaded`,
      );
    await graph.save(join(temporary, GRAPH_FILE), { externalData: true, signal });
    await rename(temporary, folder);
  };
  await withLock(`${home}.lock`, build, { signal });
  return path;
}
