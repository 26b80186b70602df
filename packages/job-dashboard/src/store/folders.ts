import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Where the files of one job are. Only its random key goes into a path. */
export function jobFolder(dataDirectory: string, key: string): string {
  return join(dataDirectory, "runs", key.slice(0, 2), key);
}

export const outputFolder = (folder: string) => join(folder, "outputs");
export const workFolder = (folder: string) => join(folder, "work");
export const usageFile = (folder: string) => join(folder, "usage.json");

export function isMissing(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ENOTDIR";
}

/** For `catch`: a file that is not there gives undefined, and any other failure stays one. */
export function ignoreMissing(error: unknown): undefined {
  if (!isMissing(error)) throw error;
}

/** Reads a small file that another process writes. Gives nothing while it is absent or half written. */
export function readJson<Value>(path: string): Value | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch (error) {
    return error instanceof SyntaxError ? undefined : ignoreMissing(error);
  }
}
