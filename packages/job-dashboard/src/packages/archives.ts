import { hash } from "node:crypto";
import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { checkLimit, invalidArgument, type Limit, messageOf, PollenError } from "@pollen-ml/core";
import { shareTurn } from "../small-files.js";
import { type Entry, entriesOf } from "./entries.js";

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
    for await (const entry of entriesOf(path)) {
      await shareTurn();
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
  for await (const entry of checkedEntries(path, signal)) {
    await unpackEntry(entry, join(folder, entry.name), signal).catch((cause) => {
      signal.throwIfAborted();
      throw new PollenError(
        "FAILED_PRECONDITION",
        `'${entry.name}' cannot be unpacked: ${messageOf(cause)}`,
        { cause },
      );
    });
  }
}

async function unpackEntry(
  { kind, executable, content }: Entry,
  target: string,
  signal: AbortSignal,
): Promise<void> {
  mkdirSync(kind === "folder" ? target : dirname(target), { recursive: true });
  if (kind === "folder") return;
  const [bytes, mode] = [await content(), executable ? 0o755 : 0o644];
  if (bytes instanceof Uint8Array) writeFileSync(target, bytes, { mode });
  else await writeFile(target, bytes, { mode, signal });
  utimesSync(target, UNPACKED_AT, UNPACKED_AT);
}
