import { createHash } from "node:crypto";
import { createReadStream, type Stats, statSync } from "node:fs";
import { stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { PollenError } from "@pollen-ml/core";

interface FileDigest {
  readonly sha256: string;
  /** The files that hold its external weights. */
  readonly locations: readonly string[];
}

/** How protobuf spells the key of an external tensor's `location` entry, and the tag of its value. */
const LOCATION_ENTRY = Buffer.from("\n\x08location\x12", "latin1");
const MAX_LOCATION_BYTES = 1024;
const CHUNK_BYTES = 2 ** 20;
const MAX_REMEMBERED_FILES = 1024;

/** By file identity, since several models may run one file. */
const digests = new Map<string, Promise<FileDigest>>();

const identityOf = ({ dev, ino, size, mtimeMs }: Stats): string => `${dev} ${ino} ${size} ${mtimeMs}`;

/**
 * Call when an ONNX file is loaded. The result reads the file and its external weights when it is first
 * called, and refuses if they have changed since, because the digest would then not be the model's.
 */
export function onnxFingerprint(path: string): () => Promise<string> {
  const loadedAt = Date.now();
  const file = statSync(path, { throwIfNoEntry: false });
  const changed = () => new PollenError("UNAVAILABLE", `${path} changed after it was loaded; load it again`);
  return async () => {
    const now = await stat(path);
    if (!file || identityOf(now) !== identityOf(file)) throw changed();
    const { sha256, locations } = await digestOf(path, now);
    const hash = createHash("sha256").update(sha256);
    for (const location of locations) {
      // ONNX Runtime reads nothing outside the folder, and an uploaded file must not make us.
      if (location.split(/[/\\]/).includes("..")) continue;
      const weightsPath = join(dirname(path), location);
      // The graph's own metadata may have a `location` too, which names no file.
      const weights = await stat(weightsPath).catch(() => undefined);
      if (!weights?.isFile()) continue;
      if (weights.mtimeMs > loadedAt + 1 && weights.mtimeMs <= Date.now()) throw changed();
      hash.update((await digestOf(weightsPath, weights)).sha256);
    }
    return hash.digest("hex");
  };
}

function digestOf(path: string, file: Stats): Promise<FileDigest> {
  const identity = identityOf(file);
  if (digests.size >= MAX_REMEMBERED_FILES) digests.clear();
  const digest = digests.get(identity) ?? readDigest(path);
  digests.set(identity, digest);
  digest.catch(() => digests.delete(identity));
  return digest;
}

// Searching the bytes as they pass spares parsing a file that may hold 2 GB.
async function readDigest(path: string): Promise<FileDigest> {
  const hash = createHash("sha256");
  const locations = new Set<string>();
  let tail: Buffer = Buffer.alloc(0);
  for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES }) as AsyncIterable<Buffer>) {
    hash.update(chunk);
    findLocations(Buffer.concat([tail, chunk.subarray(0, MAX_LOCATION_BYTES)]), locations);
    findLocations(chunk, locations);
    tail = chunk.subarray(-MAX_LOCATION_BYTES);
  }
  return { sha256: hash.digest("hex"), locations: [...locations] };
}

function findLocations(bytes: Buffer, found: Set<string>): void {
  for (let at = bytes.indexOf(LOCATION_ENTRY); at >= 0; at = bytes.indexOf(LOCATION_ENTRY, at + 1)) {
    let start = at + LOCATION_ENTRY.length;
    let length = bytes[start++];
    if (length > 127) length += (bytes[start++] - 1) * 128;
    if (start + length <= bytes.length) found.add(bytes.toString("utf8", start, start + length));
  }
}
