import { isUtf8 } from "node:buffer";
import { createReadStream, existsSync } from "node:fs";
import * as fs from "node:fs/promises";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { type ErrorCode, messageOf, PollenError, toPollenError } from "@pollen-ml/core";
import type { HubOptions } from "@pollen-ml/hub";
import { WorkerPool } from "../batch/worker-pool.js";
import { fetchBytes } from "./fetch-bytes.js";
import { textReader } from "./node-text.js";
import type { CallOptions, DownloadOptions, ModelFiles, Platform } from "./platform.js";

const CODES: Readonly<Record<string, ErrorCode>> = { ENOENT: "NOT_FOUND", EACCES: "PERMISSION_DENIED" };

function fileError(path: string | URL, error: unknown): PollenError {
  if ((error as Error).name === "AbortError")
    return toPollenError((error as Error).cause ?? error, "CANCELLED");
  const code = CODES[(error as NodeJS.ErrnoException).code ?? ""] ?? "INVALID_ARGUMENT";
  return new PollenError(code, `${path}: ${messageOf(error).replace(/, \w+ '.*/, "")}`, { cause: error });
}

async function readFile(path: string | URL, { signal }: CallOptions): Promise<Uint8Array> {
  try {
    const { buffer, byteOffset, length } = await fs.readFile(path, { signal });
    // A Buffer's `slice` does not copy, and a second kind of array would slow every loop that sees both.
    return new Uint8Array(buffer, byteOffset, length);
  } catch (error) {
    throw fileError(path, error);
  }
}

async function* streamFile(path: string, { signal }: CallOptions): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  try {
    for await (const bytes of createReadStream(path, { signal, highWaterMark: 1 << 18 })) {
      yield decoder.decode(bytes, { stream: true });
    }
    yield decoder.decode();
  } catch (error) {
    throw fileError(path, error);
  }
}

/** A reader never sees half a file, and a failure leaves the old one as it was. */
async function writeFile(path: string, data: string | Uint8Array, { signal }: CallOptions): Promise<void> {
  const temporary = `${path}.${crypto.randomUUID()}.tmp`;
  try {
    await fs.mkdir(dirname(path), { recursive: true });
    await fs.writeFile(temporary, data, { signal });
    await fs.rename(temporary, path);
  } catch (error) {
    await fs.rm(temporary, { force: true }).catch(() => {});
    throw fileError(path, error);
  }
}

async function download(url: URL, { signal, refresh, cacheDirectory }: DownloadOptions): Promise<Uint8Array> {
  const folder =
    cacheDirectory ?? join((await import("@pollen-ml/hub")).hubHome(), "assets/pollen/tokenizers");
  const path = join(
    folder,
    Buffer.from(await crypto.subtle.digest("SHA-256", Buffer.from(url.href))).toString("hex"),
  );
  if (!refresh && existsSync(path)) return readFile(path, { signal });
  const bytes = await fetchBytes(url, { signal });
  await writeFile(path, bytes, { signal });
  return bytes;
}

async function openModel(reference: string, options: HubOptions): Promise<ModelFiles> {
  const hub = existsSync(reference) ? undefined : await import("@pollen-ml/hub");
  if (hub?.isModelId(reference)) {
    const repository = await hub.openRepository(reference, options);
    return {
      read: async (name) =>
        repository.has(name) ? readFile(await repository.download(name), options) : undefined,
    };
  }
  if (hub)
    throw new PollenError("NOT_FOUND", `'${reference}' is neither a folder nor a hub id such as owner/name`);
  return {
    read: async (name) =>
      existsSync(join(reference, name)) ? readFile(join(reference, name), options) : undefined,
  };
}

export const platform: Platform = {
  readFile,
  streamFile,
  writeFile,
  download,
  openModel,
  helpers: (definition) => new WorkerPool(definition),
  isUtf8,
  textReader,
  yieldToEvents: () => setImmediate(),
};
