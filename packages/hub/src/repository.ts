import { existsSync } from "node:fs";
import { join } from "node:path";
import { PollenError, toPollenError } from "@pollen-ml/core";
import { ModelCache } from "./cache.js";
import { type ModelId, parseModelId } from "./model-id.js";
import { type HubOptions, resolveSettings, type Settings } from "./settings.js";
import type { Tree } from "./tree.js";

/** The files of one model at one commit. */
export interface Repository extends ModelId {
  readonly commit: string;
  /** Where `download` puts files, under their paths. */
  readonly folder: string;
  readonly files: readonly string[];
  /** False when the hub could not be asked, so that `files` holds only what Python has cached. */
  readonly complete: boolean;
  has(path: string): boolean;
  /** The local path of a file, downloaded and checked first unless it is cached. */
  download(path: string, options?: Pick<HubOptions, "onProgress" | "signal">): Promise<string>;
  /** Reads parts of a file from the hub, which are not cached and have no hash. Nothing if the file is cached. */
  remote(path: string): RemoteFile | undefined;
}

interface RemoteFile {
  readonly size: number;
  read(offset: number, length: number): Promise<Uint8Array>;
}

interface Listing {
  readonly commit: string;
  readonly files: readonly string[];
  readonly tree?: Tree;
}

function offlineError(subject: string): PollenError {
  return new PollenError(
    "UNAVAILABLE",
    `the hub is out of reach (HF_HUB_OFFLINE is set), and ${subject} is not cached`,
  );
}

/** Opens `owner/name` or `owner/name@revision`. One that was opened before needs no network. */
export async function openRepository(reference: string, options: HubOptions = {}): Promise<Repository> {
  const model = parseModelId(reference);
  const settings = await resolveSettings(options);
  const cache = new ModelCache(settings.cacheDirectory, model.id);
  const { commit, files, tree } = await list(model, cache, settings, options).catch(rethrowCoded);
  const folder = cache.snapshotFolder(commit);
  const known = new Set(files);

  const download: Repository["download"] = async (path, overrides) => {
    const { signal, onProgress } = { ...options, ...overrides };
    signal?.throwIfAborted();
    const local = join(folder, path);
    if (known.has(path) && existsSync(local)) return local;

    const entry = tree?.get(path);
    if (tree && !entry) throw new PollenError("NOT_FOUND", `model '${reference}' has no file '${path}'`);
    const subject = `file '${path}' of ${model.id}`;
    if (settings.offline) throw offlineError(subject);
    if (!entry) throw new PollenError("UNAVAILABLE", `the hub is out of reach, and ${subject} is not cached`);
    const { downloadBlob } = await import("./download.js");
    await cache.link(
      await downloadBlob({ id: model.id, commit, path, entry, cache, settings, signal, onProgress }),
      local,
    );
    return local;
  };

  const remote: Repository["remote"] = (path) => {
    const entry = tree?.get(path);
    if (!entry || settings.offline || existsSync(join(folder, path))) return undefined;
    const file = { id: model.id, commit, path, entry, settings, signal: options.signal };
    return {
      size: entry.size,
      read: async (offset, length) => (await import("./ranges.js")).readRange(file, offset, length),
    };
  };

  return {
    ...model,
    remote,
    commit,
    folder,
    files,
    complete: tree !== undefined,
    has: (path) => known.has(path),
    download: (path, overrides) => download(path, overrides).catch(rethrowCoded),
  };
}

/** The local path of one file of a model. */
export async function downloadFile(reference: string, path: string, options?: HubOptions): Promise<string> {
  return (await openRepository(reference, options)).download(path);
}

function rethrowCoded(error: unknown): never {
  throw toPollenError(error);
}

async function list(
  { id, revision }: ModelId,
  cache: ModelCache,
  settings: Settings,
  { refresh, signal }: HubOptions,
): Promise<Listing> {
  signal?.throwIfAborted();
  const cached = await cache.readRef(revision);
  const cachedTree = cached && (await cache.readTree(cached));
  if (cachedTree && (!refresh || settings.offline))
    return { commit: cached, files: [...cachedTree.keys()], tree: cachedTree };

  try {
    if (settings.offline) throw offlineError(`model '${id}'`);
    // Loaded late, so that a cached model does not pay for the HTTP client.
    const { fetchListing } = await import("./listing.js");
    const { commit, tree } = await fetchListing(
      id,
      refresh ? revision : (cached ?? revision),
      settings,
      signal,
    );
    const save = cache.writeTree(commit, tree).then(() => cache.writeRef(revision, commit));
    // A read-only cache still serves the files that it has.
    await (cached === commit ? save.catch(() => {}) : save);
    return { commit, files: [...tree.keys()], tree };
  } catch (error) {
    const files = cached && !refresh && !signal?.aborted ? await cache.listSnapshot(cached) : [];
    if (!cached || files.length === 0) throw error;
    return { commit: cached, files };
  }
}
