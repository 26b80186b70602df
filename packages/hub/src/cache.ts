import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { copyFile, mkdir, readdir, readFile, rename, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { isCommit, isSoundEntry, type Tree, type TreeEntry } from "./tree.js";

const TREE_FORMAT_VERSION = 1;

/** Other processes see the old file or the whole new one. */
async function replaceFile(path: string, create: (temporary: string) => Promise<void>): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const temporary = `${path}.${randomUUID()}.tmp`;
  await create(temporary);
  await rename(temporary, path);
}

/** One model's part of the standard Hugging Face cache. */
export class ModelCache {
  readonly #folder: string;
  readonly #locks: string;

  constructor(cacheDirectory: string, id: string) {
    const name = `models--${id.replace("/", "--")}`;
    this.#folder = join(cacheDirectory, name);
    this.#locks = join(cacheDirectory, ".locks", name);
  }

  snapshotFolder(commit: string): string {
    return join(this.#folder, "snapshots", commit);
  }

  blobPath(name: string): string {
    return join(this.#folder, "blobs", name);
  }

  /** Not Python's `.lock` file, which it holds with a system call that Node.js lacks. */
  lockPath(name: string): string {
    return join(this.#locks, `${name}.pollen-lock`);
  }

  async readRef(revision: string): Promise<string | undefined> {
    if (isCommit(revision)) return revision;
    const commit = (await readFile(join(this.#folder, "refs", revision), "utf8").catch(() => "")).trim();
    return isCommit(commit) ? commit : undefined;
  }

  async writeRef(revision: string, commit: string): Promise<void> {
    if (revision === commit) return;
    await replaceFile(join(this.#folder, "refs", revision), (temporary) => writeFile(temporary, commit));
  }

  /** A listing that is damaged or of another format counts as absent, and is fetched again. */
  async readTree(commit: string): Promise<Tree | undefined> {
    try {
      const { format_version, files } = JSON.parse(await readFile(this.#treePath(commit), "utf8"));
      const entries = Object.entries<TreeEntry>(files);
      return format_version === TREE_FORMAT_VERSION && entries.every(isSoundEntry)
        ? new Map(entries)
        : undefined;
    } catch {
      return undefined;
    }
  }

  async writeTree(commit: string, tree: Tree): Promise<void> {
    const text = JSON.stringify({ format_version: TREE_FORMAT_VERSION, files: Object.fromEntries(tree) });
    await mkdir(this.snapshotFolder(commit), { recursive: true });
    await replaceFile(this.#treePath(commit), (temporary) => writeFile(temporary, text));
  }

  /** The files of a commit that are on disk. */
  async listSnapshot(commit: string): Promise<string[]> {
    const folder = this.snapshotFolder(commit);
    return existsSync(folder) ? listFolder(folder) : [];
  }

  /** Makes a blob appear in a snapshot. Where links are forbidden, as on Windows by default, it is copied. */
  async link(blob: string, path: string): Promise<void> {
    await replaceFile(path, (temporary) =>
      symlink(relative(dirname(path), blob), temporary).catch(() => copyFile(blob, temporary)),
    );
  }

  #treePath(commit: string): string {
    return join(this.#folder, "trees", `${commit}.json`);
  }
}

/** The files under a folder, with "/" between the parts of each path. Broken links are left out. */
async function listFolder(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  return entries
    .filter((entry) => !entry.isDirectory())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => existsSync(path))
    .map((path) => relative(folder, path).replaceAll(sep, "/"))
    .sort();
}
