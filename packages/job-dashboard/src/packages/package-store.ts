import { randomUUID } from "node:crypto";
import { createWriteStream, existsSync, readdirSync, rmSync } from "node:fs";
import { mkdir, rename, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { checkLimit, invalidArgument, type Limit, PollenError } from "@pollen-ml/core";
import { ignoreMissing } from "../store/folders.js";
import { checkArchive } from "./archives.js";
import { PACKAGE_SCHEME } from "./uri.js";

const DEFAULT_MAX_BYTES = 2 ** 30;
const DRAFT_PREFIX = ".draft-";
const NAME = /^\w[\w.+!-]{0,200}\.(zip|whl|tar\.gz|tgz)$/;

/** Uploaded archives, under the names that their clients chose. */
export class PackageStore {
  readonly folder: string;
  readonly limit: Limit;

  constructor(folder: string, maxBytes = DEFAULT_MAX_BYTES) {
    this.folder = folder;
    this.limit = { name: "maxPackageBytes", max: maxBytes, unit: "bytes" };
  }

  /** Deletes the uploads that a crash cut short. Call it before the first upload. */
  removeDrafts(): void {
    for (const name of existsSync(this.folder) ? readdirSync(this.folder) : []) {
      if (name.startsWith(DRAFT_PREFIX)) rmSync(join(this.folder, name));
    }
  }

  async has(name: string): Promise<boolean> {
    return NAME.test(name) && (await this.#use(name)) !== undefined;
  }

  /** Stores an archive, once it is complete and safe to unpack. */
  async put(
    name: string,
    content: AsyncIterable<Uint8Array>,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<void> {
    if (!NAME.test(name)) {
      throw invalidArgument(`'${name}' is not the name of a .zip, .whl, .tar.gz or .tgz package`);
    }
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const draft = join(this.folder, `${DRAFT_PREFIX}${randomUUID()}.${name}`);
    try {
      await pipeline(limited(content, this.limit), createWriteStream(draft, { flush: true }), { signal });
      await checkArchive(draft, signal);
      await rename(draft, join(this.folder, name));
    } finally {
      await rm(draft, { force: true });
    }
  }

  /** The file behind the URI in `runtime_env[key]`. Its `version` changes when it is uploaded again. */
  async open(uri: string, key: string): Promise<{ path: string; version: string }> {
    const name = uri.slice(PACKAGE_SCHEME.length);
    if (!uri.startsWith(PACKAGE_SCHEME) || !NAME.test(name)) {
      throw new PollenError(
        "UNSUPPORTED",
        `${key} must be an uploaded package, and '${uri.split("?")[0]}' is none`,
      );
    }
    const version = await this.#use(name);
    if (!version) throw new PollenError("NOT_FOUND", `the package ${uri} of ${key} has not been uploaded`);
    return { path: join(this.folder, name), version };
  }

  /** Keeps a package from expiring. */
  async #use(name: string): Promise<string | undefined> {
    const path = join(this.folder, name);
    const file = await stat(path).catch(ignoreMissing);
    if (file) await utimes(path, new Date(), new Date());
    return file && `${file.ino} ${file.size} ${file.birthtimeMs}`;
  }
}

async function* limited(content: AsyncIterable<Uint8Array>, limit: Limit): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of content) {
    bytes += chunk.length;
    checkLimit("the package", bytes, limit);
    yield chunk;
  }
}
