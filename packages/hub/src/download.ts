import { createHash, type Hash } from "node:crypto";
import { constants, existsSync } from "node:fs";
import { type FileHandle, mkdir, open, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PollenError } from "@pollen-ml/core";
import type { ModelCache } from "./cache.js";
import { Connection } from "./connection.js";
import { resolvePath } from "./listing.js";
import { withLock } from "./lock.js";
import type { HubOptions, Settings } from "./settings.js";
import { blobName, type TreeEntry } from "./tree.js";

export interface Download extends Pick<HubOptions, "onProgress" | "signal"> {
  readonly id: string;
  readonly commit: string;
  readonly path: string;
  readonly entry: TreeEntry;
  readonly cache: ModelCache;
  readonly settings: Settings;
}

/** The pauses after attempts that brought no new bytes. */
const RETRY_DELAYS_MS = [100, 500];

/** Brings a file's blob into the cache, unless it is there or another process brings it first. */
export async function downloadBlob(download: Download): Promise<string> {
  const { id, path, entry, cache, signal, onProgress } = download;
  const blob = cache.blobPath(blobName(entry));
  if (existsSync(blob)) return blob;

  const partial = `${blob}.pollen.incomplete`;
  const report = (receivedBytes: number) => onProgress?.({ id, path, receivedBytes, totalBytes: entry.size });
  const work = async () => {
    if (existsSync(blob)) return;
    await mkdir(dirname(blob), { recursive: true });
    // What an earlier run left may be damaged, which a fresh download cures.
    const resumed = existsSync(partial);
    const intact =
      (await fill(partial, download, report)) || (resumed && (await fill(partial, download, report)));
    if (!intact)
      throw new PollenError("DATA_LOSS", `'${path}' of ${id} does not match its hash ${blobName(entry)}`);
    await rename(partial, blob).catch((error) => {
      if (!existsSync(blob)) throw error;
    });
  };
  const onWait = () =>
    stat(partial).then(
      ({ size }) => report(size),
      () => {},
    );
  await withLock(cache.lockPath(blobName(entry)), work, { signal, onWait });
  report(entry.size);
  return blob;
}

/** Completes the partial file, and deletes it if the result has the wrong hash. */
async function fill(partial: string, download: Download, report: (bytes: number) => void): Promise<boolean> {
  const { id, path, entry, settings, signal } = download;
  const file = await open(partial, constants.O_RDWR | constants.O_CREAT);
  const hub = new Connection(settings, `file '${path}' of ${id}`, settings.downloadTimeoutMs, signal);
  const target = new HashedFile(file, entry);
  try {
    await target.readExisting(signal);
    for (let failures = 0; target.size < entry.size; ) {
      const before = target.size;
      try {
        await receive(hub, download, target, report);
      } catch (error) {
        failures = target.size > before ? 0 : failures + 1;
        if ((error as PollenError).code !== "UNAVAILABLE" || failures > RETRY_DELAYS_MS.length) throw error;
        if (failures > 0) await sleep(RETRY_DELAYS_MS[failures - 1], undefined, { signal });
      }
    }
    await file.datasync();
  } finally {
    hub.close();
    await file.close();
  }
  const intact = target.hash.digest("hex") === blobName(entry);
  if (!intact) await rm(partial, { force: true });
  return intact;
}

async function receive(
  hub: Connection,
  download: Download,
  target: HashedFile,
  report: (bytes: number) => void,
): Promise<void> {
  const { id, commit, path, entry } = download;
  const range = target.size > 0 ? { range: `bytes=${target.size}-` } : undefined;
  const response = await hub.get(resolvePath(id, commit, path), { "accept-encoding": "identity", ...range });
  // A server that ignores the range starts again from the first byte.
  let skip = response.status === 206 ? 0 : target.size;
  const reader = response.body?.getReader();
  while (target.size < entry.size) {
    const chunk: Uint8Array | undefined = (await reader?.read().catch((error) => hub.fail(error)))?.value;
    if (!chunk) hub.fail(`it sent ${target.size} of ${entry.size} bytes`);
    await target.append(chunk.subarray(skip, skip + entry.size - target.size));
    skip = Math.max(0, skip - chunk.length);
    report(target.size);
  }
}

class HashedFile {
  readonly hash: Hash;
  size = 0;
  readonly #file: FileHandle;

  constructor(file: FileHandle, entry: TreeEntry) {
    this.#file = file;
    this.hash = entry.lfs_sha256 ? createHash("sha256") : createHash("sha1").update(`blob ${entry.size}\0`);
  }

  async readExisting(signal?: AbortSignal): Promise<void> {
    const buffer = Buffer.allocUnsafe(1 << 20);
    for (;;) {
      signal?.throwIfAborted();
      const { bytesRead } = await this.#file.read(buffer, 0, buffer.length, this.size);
      if (bytesRead === 0) return;
      this.hash.update(buffer.subarray(0, bytesRead));
      this.size += bytesRead;
    }
  }

  /** Writes at a position, so that a second process that got past the lock writes the same bytes there. */
  async append(chunk: Uint8Array): Promise<void> {
    for (let done = 0; done < chunk.length; ) {
      done += (await this.#file.write(chunk, done, chunk.length - done, this.size + done)).bytesWritten;
    }
    this.hash.update(chunk);
    this.size += chunk.length;
  }
}
