import { constants, existsSync } from "node:fs";
import { cp, lstat, readdir, rename, rm, rmdir, unlink } from "node:fs/promises";
import { join } from "node:path";
import { UNPACKED_AT } from "../../packages/archives.js";
import { isMissing, workFolder } from "../../store/folders.js";

/** Gives the job a copy of its own, so that no job sees another's changes. Its retries share it. */
export async function createWorkFolder(folder: string, unpacked: string): Promise<string> {
  const work = workFolder(folder);
  if (existsSync(work)) return work;
  const draft = `${work}.new`;
  await rm(draft, { recursive: true, force: true });
  await cp(unpacked, draft, { recursive: true, preserveTimestamps: true, mode: constants.COPYFILE_FICLONE });
  await rename(draft, work);
  return work;
}

/** Deletes the uploaded files that the job left as they were. What it wrote stays until the job is deleted. */
export async function tidyWorkFolder(folder: string): Promise<void> {
  try {
    await removeUnchanged(workFolder(folder));
  } catch (error) {
    if (!isMissing(error)) throw error;
  }
}

/** Returns whether the whole of `path` went. */
async function removeUnchanged(path: string): Promise<boolean> {
  const entry = await lstat(path);
  if (!entry.isDirectory()) {
    const unchanged = entry.mtimeMs === UNPACKED_AT.getTime();
    if (unchanged) await unlink(path);
    return unchanged;
  }
  let emptied = true;
  for (const name of await readdir(path)) emptied = (await removeUnchanged(join(path, name))) && emptied;
  if (emptied) await rmdir(path);
  return emptied;
}
