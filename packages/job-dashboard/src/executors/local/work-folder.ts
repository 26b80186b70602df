import { existsSync, lstatSync, readdirSync, rmdirSync, unlinkSync } from "node:fs";
import { mkdir, rename, rm, unlink } from "node:fs/promises";
import { join } from "node:path";
import { UNPACKED_AT, unpackArchive } from "../../packages/archives.js";
import { SMALL_FILE_BYTES, shareTurn } from "../../small-files.js";
import { ignoreMissing, workFolder } from "../../store/folders.js";

/** Gives the job a copy of its own, so that no job sees another's changes. Its retries share it. */
export async function createWorkFolder(
  folder: string,
  archive: string,
  signal: AbortSignal,
): Promise<string> {
  const work = workFolder(folder);
  if (existsSync(work)) return work;
  const draft = `${work}.new`;
  const removeDraft = () => rm(draft, { recursive: true, force: true });
  await removeDraft();
  await mkdir(draft);
  await unpackArchive(archive, draft, signal)
    .then(() => rename(draft, work))
    .finally(removeDraft);
  return work;
}

/** Deletes the uploaded files that the job left as they were. What it wrote stays until the job is deleted. */
export async function tidyWorkFolder(folder: string): Promise<void> {
  await removeUnchanged(workFolder(folder)).catch(ignoreMissing);
}

/** Returns whether the whole of `path` went. */
async function removeUnchanged(path: string): Promise<boolean> {
  await shareTurn();
  const entry = lstatSync(path);
  if (!entry.isDirectory()) {
    if (entry.mtimeMs !== UNPACKED_AT.getTime()) return false;
    await (entry.size <= SMALL_FILE_BYTES ? unlinkSync : unlink)(path);
    return true;
  }
  let emptied = true;
  for (const name of readdirSync(path)) emptied = (await removeUnchanged(join(path, name))) && emptied;
  if (emptied) rmdirSync(path);
  return emptied;
}
