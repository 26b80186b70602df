import { isContainedPath } from "./model-id.js";

/** One file of a commit, as `huggingface_hub` keeps it in the cache. */
export interface TreeEntry {
  readonly size: number;
  /** Git's SHA-1 of the file, or of its pointer when it is in LFS. */
  readonly blob_id: string;
  readonly lfs_sha256?: string;
  readonly lfs_size?: number;
  readonly xet_hash?: string;
}

/** The files of a commit, by path. */
export type Tree = ReadonlyMap<string, TreeEntry>;

export function isCommit(revision: unknown): revision is string {
  return typeof revision === "string" && /^[0-9a-f]{40}$/.test(revision);
}

/** The hash of a file's contents, which also names its blob. */
export function blobName(entry: TreeEntry): string {
  return entry.lfs_sha256 ?? entry.blob_id;
}

/** Paths and hashes become file names, so none is taken on trust. */
export function isSoundEntry([path, entry]: readonly [string, TreeEntry]): boolean {
  const hash = entry.lfs_sha256 === undefined ? /^[0-9a-f]{40}$/ : /^[0-9a-f]{64}$/;
  return isContainedPath(path) && Number.isSafeInteger(entry.size) && hash.test(blobName(entry));
}
