import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { ignoreMissing } from "../store/folders.js";
import type { JobStore } from "../store/job-store.js";
import type { Job } from "./job.js";
import type { Retention } from "./options.js";

const BATCH = 100;
const DAY_MS = 86_400_000;

export function cutoffTime({ maxAgeDays = Number.POSITIVE_INFINITY }: Retention): number {
  return Date.now() - maxAgeDays * DAY_MS;
}

/** The next few jobs to delete. */
export function expiredJobs(store: JobStore, retention: Retention): Job[] {
  const { SUCCEEDED, FAILED, STOPPED } = store.counts();
  const surplus = SUCCEEDED + FAILED + STOPPED - (retention.maxJobs ?? Number.POSITIVE_INFINITY);
  const cutoff = cutoffTime(retention);
  const candidates = store.oldest(
    retention.maxAgeDays === undefined ? Math.max(0, Math.min(surplus, BATCH)) : BATCH,
  );
  return candidates.filter((job, index) => index < surplus || (job.endedAt as number) < cutoff);
}

/** Empties a cache folder of what was last touched before `cutoff`, for as long as `isIdle` holds. */
export async function removeUnused(folder: string, cutoff: number, isIdle: () => boolean): Promise<void> {
  for (const name of (await readdir(folder).catch(ignoreMissing)) ?? []) {
    const path = join(folder, name);
    const usedAt = (await stat(path).catch(ignoreMissing))?.mtimeMs ?? 0;
    if (usedAt < cutoff && isIdle()) await rm(path, { recursive: true, force: true });
  }
}
