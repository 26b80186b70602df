import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { invalidArgument, messageOf, PollenError, validate } from "@pollen-ml/core";
import { type HubOptions, openRepository, type Repository } from "@pollen-ml/hub";
import type { z } from "zod";

/** A model's files, in a folder or on the hub. */
export interface ModelFiles extends Partial<Pick<Repository, "commit" | "remote">> {
  /** What the user called the model. */
  readonly reference: string;
  readonly name: string;
  readonly folder: string;
  has(path: string): boolean;
  /** The local path of a file, which may have to be downloaded first. */
  download(path: string): Promise<string>;
}

/** Opens a folder if there is one by that name, and otherwise a hub id. */
export async function openModelFiles(reference: string, options?: HubOptions): Promise<ModelFiles> {
  const isFolder = await stat(reference).then(
    (entry) => entry.isDirectory(),
    () => false,
  );
  if (!isFolder) return { ...(await openRepository(reference, options)), reference };

  const folder = resolve(reference);
  const has = (path: string) => existsSync(join(folder, path));
  const download = async (path: string) => {
    if (!has(path)) throw new PollenError("NOT_FOUND", `model '${reference}' has no file '${path}'`);
    return join(folder, path);
  };
  return { reference, name: basename(folder), folder, has, download };
}

/** The local path of an ONNX file, with any weights that lie beside it. */
export async function downloadOnnx(files: ModelFiles, path: string): Promise<string> {
  for (const weights of [`${path}_data`, `${path}.data`])
    if (files.has(weights)) await files.download(weights);
  for (let part = 1; files.has(`${path}_data_${part}`); part++) await files.download(`${path}_data_${part}`);
  return files.download(path);
}

export async function readJson<T>(files: ModelFiles, path: string, schema: z.ZodType<T>): Promise<T> {
  const text = new TextDecoder().decode(await readFile(await files.download(path)));
  const subject = `${path} of ${files.reference}`;
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (cause) {
    throw invalidArgument(`${subject} is not JSON: ${messageOf(cause)}`, { cause });
  }
  return validate(schema, json, subject);
}

export async function readOptionalJson<T>(
  files: ModelFiles,
  path: string,
  schema: z.ZodType<T>,
): Promise<T | undefined> {
  return files.has(path) ? readJson(files, path, schema) : undefined;
}
