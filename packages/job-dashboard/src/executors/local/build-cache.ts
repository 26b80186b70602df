import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, realpath, rm, symlink, utimes } from "node:fs/promises";
import { basename, join } from "node:path";
import { ignoreMissing } from "../../store/folders.js";

export const cacheFolder = (dataDirectory: string) => join(dataDirectory, "environments");

type Build = (folder: string, signal: AbortSignal) => Promise<unknown>;

interface Building {
  readonly done: Promise<string>;
  readonly cancel: AbortController;
  waiters: number;
}

/**
 * Folders that are built once and reused. A Python environment cannot be moved, so each is built in
 * place under a unique name, and a link from its key marks it as complete.
 */
export class BuildCache {
  readonly #folder: string;
  readonly #building = new Map<string, Building>();

  constructor(dataDirectory: string) {
    this.#folder = cacheFolder(dataDirectory);
  }

  /** Callers share a build, which is cancelled when the last of them has left. */
  async get(description: unknown, signal: AbortSignal, build: Build): Promise<string> {
    signal.throwIfAborted();
    const key = createHash("sha256").update(JSON.stringify(description)).digest("hex").slice(0, 24);
    let building = this.#building.get(key);
    if (!building) {
      const cancel = new AbortController();
      building = {
        done: this.#findOrBuild(join(this.#folder, key), cancel.signal, build),
        cancel,
        waiters: 0,
      };
      this.#building.set(key, building);
    }
    building.waiters++;
    const left = new AbortController();
    try {
      const aborted = once(signal, "abort", { signal: left.signal }).then(() =>
        Promise.reject(signal.reason),
      );
      return await Promise.race([building.done, aborted]);
    } finally {
      left.abort();
      if (--building.waiters === 0) {
        this.#building.delete(key);
        building.cancel.abort();
        await building.done.catch(() => {});
      }
    }
  }

  async #findOrBuild(link: string, signal: AbortSignal, build: Build): Promise<string> {
    const existing = await realpath(link).catch(ignoreMissing);
    if (existing) {
      await utimes(existing, new Date(), new Date());
      return existing;
    }
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const folder = await mkdtemp(`${link}-`);
    try {
      await build(folder, signal);
      await rm(link, { force: true });
      await symlink(basename(folder), link);
      return folder;
    } catch (error) {
      await rm(folder, { recursive: true, force: true, maxRetries: 3 });
      throw error;
    }
  }
}
