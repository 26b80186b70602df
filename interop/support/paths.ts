import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const repositoryRoot = fileURLToPath(new URL("../..", import.meta.url));
export const pollenCommand = join(repositoryRoot, "apps/node/bin/pollen.js");

/** Holds what is slow to set up and safe to delete, such as Python environments. */
export const cacheDirectory = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "pollen");

/** A public vocabulary or text that is kept outside the repository. */
export function dataPath(...parts: string[]): string {
  const path = join(process.env.POLLEN_TEST_DATA ?? join(repositoryRoot, "../shared/data"), ...parts);
  if (!existsSync(path)) throw new Error(`${path} is missing; set POLLEN_TEST_DATA to the test data folder`);
  return path;
}
