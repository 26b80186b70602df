import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { chmod, readdir, rm } from "node:fs/promises";
import { join } from "node:path";

/** More than the folders and files that a job needs to start. */
const PROBE = Buffer.alloc(32 * 1024);

/** Where the files of one job are. Only its random key goes into a path. */
export function jobFolder(dataDirectory: string, key: string): string {
  return join(dataDirectory, "runs", key.slice(0, 2), key);
}

export const outputFolder = (folder: string) => join(folder, "outputs");
export const workFolder = (folder: string) => join(folder, "work");
export const usageFile = (folder: string) => join(folder, "usage.json");

/** For `catch`: a file that is not there gives undefined, and any other failure stays one. */
export function ignoreMissing(error: unknown): undefined {
  const { code } = error as NodeJS.ErrnoException;
  if (code !== "ENOENT" && code !== "ENOTDIR") throw error;
}

/** Reads a small file that another process writes. Gives nothing while it is absent or half written. */
export function readJson<Value>(path: string): Value | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch (error) {
    return error instanceof SyntaxError ? undefined : ignoreMissing(error);
  }
}

/** Throws if the disk is full. Free space alone would not tell of quotas or of what is kept for root. */
export function checkRoom(folder: string): void {
  const path = join(folder, "probe");
  writeFileSync(path, PROBE);
  rmSync(path);
}

/** Also removes folders that a job made read-only, as Go and Bazel do with their caches. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = () => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(async (error) => {
    if (error.code !== "EACCES") throw error;
    await makeWritable(folder);
    await remove();
  });
}

async function makeWritable(folder: string): Promise<void> {
  await chmod(folder, 0o700).catch(ignoreMissing);
  for (const entry of (await readdir(folder, { withFileTypes: true }).catch(ignoreMissing)) ?? []) {
    if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
  }
}
