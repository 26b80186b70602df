import { hash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, stat, utimes } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { checkLimit, invalidArgument, type Limit, messageOf, PollenError } from "@pollen-ml/core";

/** Every unpacked file gets this time, so a file that has it is one that no job has changed. */
export const UNPACKED_AT = new Date("2000-01-01T00:00:00Z");

const ENTRY_LIMIT: Limit = { name: "entries of a package", max: 200_000, unit: "entries" };
const NAME_LIMIT: Limit = { name: "length of a path in a package", max: 1024, unit: "bytes" };
const MIB = 2 ** 20;

/** Source code shrinks about tenfold. Only what is built to fill a disk shrinks a hundredfold at this size. */
function unpackedLimit(packedBytes: number): Limit {
  const max = Math.min(8192 * MIB, Math.max(512 * MIB, 100 * packedBytes));
  return { name: "unpacked size of a package", max, unit: "bytes" };
}

interface Entry {
  readonly name: string;
  readonly kind: "file" | "folder" | "other";
  readonly bytes: number;
  readonly executable: boolean;
  /** Never yields more than `bytes`. */
  content(): Promise<AsyncIterable<Uint8Array>>;
}

async function* zipEntries(path: string): AsyncGenerator<Entry> {
  const { default: yauzl } = await import("yauzl");
  const zip = await yauzl.openPromise(path);
  for await (const entry of zip.eachEntry()) {
    const mode = entry.externalFileAttributes >>> 16;
    const isLink = (mode & 0o170000) === 0o120000;
    yield {
      name: entry.fileName,
      kind: isLink ? "other" : entry.fileName.endsWith("/") ? "folder" : "file",
      bytes: entry.uncompressedSize,
      executable: (mode & 0o100) !== 0,
      content: () => zip.openReadStreamPromise(entry),
    };
  }
}

async function* tarEntries(path: string): AsyncGenerator<Entry> {
  const [{ default: tar }, { createGunzip }] = await Promise.all([import("tar-stream"), import("node:zlib")]);
  const extract = tar.extract();
  const reading = pipeline(createReadStream(path), createGunzip(), extract).catch(() => {});
  try {
    for await (const entry of extract) {
      const { name, type, size = 0, mode = 0 } = entry.header;
      const kind = type === "file" ? "file" : type === "directory" ? "folder" : "other";
      yield {
        name,
        kind,
        bytes: size,
        executable: (mode & 0o100) !== 0,
        content: async () => entry as AsyncIterable<Uint8Array>,
      };
      entry.resume();
    }
  } finally {
    extract.destroy();
    await reading;
  }
}

/** Adds a path and the folders that it implies, which take room on the disk too. Hashes keep the set small. */
function addPath(paths: Set<string>, name: string): void {
  for (let path = join(name, "."); path !== "."; path = dirname(path)) {
    const key = hash("sha1", path);
    if (paths.has(key)) return;
    paths.add(key);
  }
}

/** Yields only entries that stay inside their folder and within the limits. */
async function* checkedEntries(path: string, signal?: AbortSignal): AsyncGenerator<Entry> {
  const sizeLimit = unpackedLimit((await stat(path)).size);
  const paths = new Set<string>();
  let [count, bytes] = [0, 0];
  try {
    for await (const entry of /\.(zip|whl)$/.test(path) ? zipEntries(path) : tarEntries(path)) {
      signal?.throwIfAborted();
      const { name } = entry;
      if (/^[/\\]|(^|[/\\])\.\.([/\\]|$)|\0/.test(name))
        throw invalidArgument(`'${name}' leads out of the package`);
      if (entry.kind === "other") throw invalidArgument(`'${name}' in the package is a link or a device`);
      bytes += entry.bytes;
      checkLimit("a path", Buffer.byteLength(name), NAME_LIMIT);
      addPath(paths, name);
      checkLimit("the package", Math.max(++count, paths.size), ENTRY_LIMIT);
      checkLimit("the unpacked package", bytes, sizeLimit);
      yield entry;
    }
  } catch (cause) {
    if (cause instanceof PollenError || signal?.aborted) throw cause;
    throw invalidArgument(`the package is not a valid archive: ${messageOf(cause)}`, { cause });
  }
}

export async function checkArchive(path: string, signal?: AbortSignal): Promise<void> {
  for await (const _entry of checkedEntries(path, signal));
}

export async function unpackArchive(path: string, folder: string, signal: AbortSignal): Promise<void> {
  for await (const { name, kind, executable, content } of checkedEntries(path, signal)) {
    const target = join(folder, name);
    await mkdir(kind === "folder" ? target : dirname(target), { recursive: true });
    if (kind === "folder") continue;
    await pipeline(await content(), createWriteStream(target, { mode: executable ? 0o755 : 0o644 }), {
      signal,
    });
    await utimes(target, UNPACKED_AT, UNPACKED_AT);
  }
}
