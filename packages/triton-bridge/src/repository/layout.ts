import { existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { invalidArgument } from "@pollen-ml/core";
import type { VersionPolicyConfig } from "../config/index.js";

export const CONFIG_FILE = "config.pbtxt";
/** Ends a loop of links. */
const MAX_DEPTH = 6;

async function subfolders(folder: string, isWanted = (_name: string) => true): Promise<string[]> {
  const names = (await readdir(folder)).filter((name) => !name.startsWith(".") && isWanted(name));
  // `stat` follows links, which repositories often use; a broken one is not a folder.
  const entries = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => undefined)));
  return names.filter((_, index) => entries[index]?.isDirectory());
}

/** Newest first. Like Triton, this passes over names that are not numbers or start with 0. */
async function storedVersions(modelFolder: string): Promise<number[]> {
  const names = await subfolders(modelFolder, (name) => /^[1-9]\d*$/.test(name));
  return names.map(Number).sort((a, b) => b - a);
}

export async function isModelFolder(folder: string): Promise<boolean> {
  return existsSync(join(folder, CONFIG_FILE)) || (await storedVersions(folder)).length > 0;
}

export async function modelNames(
  repository: string,
  isWanted?: (name: string) => boolean,
): Promise<string[]> {
  const names = await subfolders(repository, isWanted);
  const isModel = await Promise.all(names.map((name) => isModelFolder(join(repository, name))));
  return names.filter((_, index) => isModel[index]);
}

export async function versionsToServe(
  modelFolder: string,
  policy: VersionPolicyConfig = {},
  { mayBeEmpty = false } = {},
): Promise<number[]> {
  const stored = await storedVersions(modelFolder);
  // An ensemble's version folder is empty, and git does not keep those.
  if (stored.length === 0 && mayBeEmpty) stored.push(1);
  if (stored.length === 0)
    throw invalidArgument(`${modelFolder} has no version folder, such as 1/model.onnx`);
  if (policy.all) return stored;
  if (!policy.specific) return stored.slice(0, policy.latest?.num_versions || 1);
  const wanted = [...new Set(policy.specific.versions)];
  if (wanted.length === 0 || wanted.some((version) => !stored.includes(version))) {
    throw invalidArgument(`version_policy asks for [${wanted}], but ${modelFolder} has [${stored}]`);
  }
  return wanted.sort((a, b) => b - a);
}

function fileIn(versionFolder: string, filename: string): string {
  if (!/[/\\]|^\.\.?$/.test(filename)) return join(versionFolder, filename);
  throw invalidArgument(`default_model_filename must be a name without a folder, got '${filename}'`);
}

export function moduleFile(versionFolder: string, filename: string): string {
  if (/\.[cm]?js$/.test(filename)) return fileIn(versionFolder, filename);
  const paths = ["model.js", "model.mjs"].map((name) => join(versionFolder, name));
  return paths.find(existsSync) ?? paths[0];
}

/** Triton also takes a folder named like the file, which holds `model.onnx` beside its weights. */
export async function onnxFile(versionFolder: string, filename: string): Promise<string> {
  const path = fileIn(versionFolder, filename || "model.onnx");
  return (await stat(path).catch(() => undefined))?.isDirectory() ? join(path, "model.onnx") : path;
}

interface StoredFile {
  readonly path: string;
  readonly size: number;
  readonly mtimeMs: number;
  readonly ino: number;
}

/** Everything under a folder but hidden names and `node_modules`. What goes meanwhile is left out. */
export async function filesIn(folder: string, depth = 0): Promise<StoredFile[]> {
  const names = await readdir(folder).catch(() => []);
  const files: StoredFile[] = [];
  for (const name of names.filter((each) => !each.startsWith(".") && each !== "node_modules").sort()) {
    const path = join(folder, name);
    const entry = await stat(path).catch(() => undefined);
    if (entry?.isFile()) files.push({ path, size: entry.size, mtimeMs: entry.mtimeMs, ino: entry.ino });
    else if (entry?.isDirectory() && depth < MAX_DEPTH) {
      files.push({ path, size: 0, mtimeMs: 0, ino: 0 }, ...(await filesIn(path, depth + 1)));
    }
  }
  return files;
}
