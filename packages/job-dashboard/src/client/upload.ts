import { createHash } from "node:crypto";
import { createReadStream, readFileSync } from "node:fs";
import { mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { Readable } from "node:stream";
import { invalidArgument, type Limit, limitExceeded, PollenError } from "@pollen-ml/core";
import type { RuntimeEnv } from "../api.js";
import { PACKAGE_SCHEME } from "../packages/uri.js";
import { SMALL_FILE_BYTES, STREAM_CHUNK_BYTES, shareTurn } from "../small-files.js";
import { ignoreMissing } from "../store/folders.js";
import type { CallOptions, Connection } from "./connection.js";
import { type ProjectFile, projectFiles } from "./project-files.js";

const FOLDER_LIMIT: Limit = { name: "size of an uploaded folder", max: 8 * 2 ** 30, unit: "bytes" };

export interface UploadOptions extends CallOptions {
  onProgress?(sentBytes: number, totalBytes: number): void;
}

/** Uploads the local paths in `working_dir` and `py_modules`, and puts their URIs in their place. */
export async function uploadRuntimeEnv(
  connection: Connection,
  runtimeEnv: RuntimeEnv,
  options: UploadOptions,
): Promise<RuntimeEnv> {
  const upload = async (key: string, path: string) => {
    if (/^\w+:\/\//.test(path)) return path;
    const entry = await stat(path).catch(ignoreMissing);
    if (!entry) throw invalidArgument(`${key} '${path}' does not exist`);
    if (!entry.isDirectory()) return uploadArchive(connection, path, options);
    // A module's folder is itself what Python imports.
    const prefix = key === "py_modules" ? `${basename(resolve(path))}/` : "";
    const files = await projectFiles(path, runtimeEnv.excludes);
    return uploadFolder(
      connection,
      files.map((file) => ({ ...file, name: prefix + file.name })),
      options,
    );
  };
  const uploaded = { ...runtimeEnv };
  if (runtimeEnv.working_dir) uploaded.working_dir = await upload("working_dir", runtimeEnv.working_dir);
  if (runtimeEnv.py_modules) {
    uploaded.py_modules = await Promise.all(runtimeEnv.py_modules.map((path) => upload("py_modules", path)));
  }
  return uploaded;
}

const readLarge = (path: string, signal?: AbortSignal) =>
  createReadStream(path, { signal, highWaterMark: STREAM_CHUNK_BYTES });

async function packageName(files: readonly ProjectFile[], signal?: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  for (const { path, name, bytes, executable } of files) {
    await shareTurn();
    signal?.throwIfAborted();
    hash.update(JSON.stringify([name, bytes, executable]));
    if (bytes > SMALL_FILE_BYTES) for await (const chunk of readLarge(path, signal)) hash.update(chunk);
    else if (bytes > 0) hash.update(readFileSync(path));
  }
  return `_ray_pkg_${hash.digest("hex").slice(0, 32)}`;
}

async function uploadArchive(connection: Connection, path: string, options: UploadOptions): Promise<string> {
  const extension = /\.(zip|whl|tar\.gz|tgz)$/.exec(path)?.[0];
  if (!extension)
    throw invalidArgument(`'${path}' is neither a folder nor a .zip, .whl, .tar.gz or .tgz file`);
  // pip reads a wheel's version from its name. A rebuilt wheel keeps that name, so it is always sent.
  const isWheel = extension === ".whl";
  const file = { path, name: "", bytes: (await stat(path)).size, executable: false };
  const name = isWheel ? basename(path) : (await packageName([file], options.signal)) + extension;
  if (isWheel || !(await hasPackage(connection, name, options)))
    await putPackage(connection, name, path, options);
  return PACKAGE_SCHEME + name;
}

async function uploadFolder(
  connection: Connection,
  files: readonly ProjectFile[],
  options: UploadOptions,
): Promise<string> {
  const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
  if (bytes > FOLDER_LIMIT.max) throw withLargest(limitExceeded("the folder", bytes, FOLDER_LIMIT), files);
  const name = `${await packageName(files, options.signal)}.zip`;
  if (await hasPackage(connection, name, options)) return PACKAGE_SCHEME + name;

  const { writeZip } = await import("./zip.js");
  const scratch = await mkdtemp(join(tmpdir(), "pollen-upload-"));
  try {
    await writeZip(join(scratch, name), files, options.signal);
    await putPackage(connection, name, join(scratch, name), options);
    return PACKAGE_SCHEME + name;
  } catch (error) {
    throw error instanceof PollenError && error.code === "LIMIT_EXCEEDED" ? withLargest(error, files) : error;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function withLargest(error: PollenError, files: readonly ProjectFile[]): PollenError {
  const largest = files.toSorted((a, b) => b.bytes - a.bytes).slice(0, 3);
  const names = largest.map(({ name, bytes }) => `${name} (${bytes} bytes)`).join(", ");
  return new PollenError(error.code, `${error.message}; exclude large files such as ${names}`);
}

const packagePath = (name: string) => `api/packages/gcs/${encodeURIComponent(name)}`;

export async function hasPackage(
  connection: Connection,
  name: string,
  { signal }: CallOptions,
): Promise<boolean> {
  try {
    (await connection.request("GET", packagePath(name), { signal })).resume();
    return true;
  } catch (error) {
    if (error instanceof PollenError && error.code === "NOT_FOUND") return false;
    throw error;
  }
}

export async function putPackage(
  connection: Connection,
  name: string,
  path: string,
  { signal, onProgress }: UploadOptions,
): Promise<void> {
  const { size: bytes } = await stat(path);
  async function* counted() {
    let sent = 0;
    for await (const chunk of readLarge(path)) {
      yield chunk;
      sent += chunk.length;
      onProgress?.(sent, bytes);
    }
  }
  const upload = { stream: Readable.from(counted()), bytes };
  (await connection.request("PUT", packagePath(name), { upload, signal })).resume();
}
