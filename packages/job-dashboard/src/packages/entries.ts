import { createReadStream, readSync } from "node:fs";
import { open } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip, inflateRawSync } from "node:zlib";
import type * as Yauzl from "yauzl";
import { SMALL_FILE_BYTES, STREAM_CHUNK_BYTES } from "../small-files.js";

export interface Entry {
  readonly name: string;
  readonly kind: "file" | "folder" | "other";
  readonly bytes: number;
  readonly executable: boolean;
  /** A small file whole, and a large one in pieces. Never more than `bytes`. */
  content(): Promise<Uint8Array | AsyncIterable<Uint8Array>>;
}

/** What an archive claims to hold, unchecked. */
export const entriesOf = (path: string) => (/\.(zip|whl)$/.test(path) ? zipEntries(path) : tarEntries(path));

async function* zipEntries(path: string): AsyncGenerator<Entry> {
  const { default: yauzl } = await import("yauzl");
  const file = await open(path);
  class Reader extends yauzl.RandomAccessReader {
    override _readStreamForRange(start: number, end: number) {
      return createReadStream(path, { start, end: end - 1, highWaterMark: STREAM_CHUNK_BYTES });
    }

    override read(
      target: Buffer,
      offset: number,
      length: number,
      at: number,
      done: (error: Error | null) => void,
    ) {
      try {
        process.nextTick(done, null, readSync(file.fd, target, offset, length, at));
      } catch (error) {
        process.nextTick(done, error);
      }
    }
  }
  try {
    const zip = await yauzl.fromRandomAccessReaderPromise(new Reader(), (await file.stat()).size);
    for await (const entry of zip.eachEntry()) {
      const mode = entry.externalFileAttributes >>> 16;
      const isLink = (mode & 0o170000) === 0o120000;
      const isSmall = Math.max(entry.compressedSize, entry.uncompressedSize) <= SMALL_FILE_BYTES;
      yield {
        name: entry.fileName,
        kind: isLink ? "other" : entry.fileName.endsWith("/") ? "folder" : "file",
        bytes: entry.uncompressedSize,
        executable: (mode & 0o100) !== 0,
        content: async () =>
          isSmall && entry.canDecodeFileData() ? readWhole(zip, entry, file.fd) : readInPieces(zip, entry),
      };
    }
  } finally {
    await file.close();
  }
}

/** The stream is opened only when it is read, as one that fails with no reader would stop the process. */
async function* readInPieces(zip: Yauzl.ZipFile, entry: Yauzl.Entry): AsyncGenerator<Uint8Array> {
  yield* await zip.openReadStreamPromise(entry);
}

async function readWhole(zip: Yauzl.ZipFile, entry: Yauzl.Entry, descriptor: number): Promise<Uint8Array> {
  const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
  const packed = Buffer.alloc(entry.compressedSize);
  readSync(descriptor, packed, { position: fileDataStart });
  const bytes =
    entry.compressionMethod === 0 ? packed : inflateRawSync(packed, { maxOutputLength: SMALL_FILE_BYTES });
  if (bytes.length === entry.uncompressedSize) return bytes;
  throw new Error(`it has ${bytes.length} bytes and claims ${entry.uncompressedSize}`);
}

async function* tarEntries(path: string): AsyncGenerator<Entry> {
  const { default: tar } = await import("tar-stream");
  const extract = tar.extract();
  const reading = pipeline(
    createReadStream(path),
    createGunzip({ chunkSize: SMALL_FILE_BYTES }),
    extract,
  ).catch(() => {});
  try {
    for await (const entry of extract) {
      const { name, type, size = 0, mode = 0 } = entry.header;
      const pieces = entry as AsyncIterable<Uint8Array>;
      yield {
        name,
        kind: type === "file" ? "file" : type === "directory" ? "folder" : "other",
        bytes: size,
        executable: (mode & 0o100) !== 0,
        content: async () => (size <= SMALL_FILE_BYTES ? buffer(pieces) : pieces),
      };
      entry.resume();
    }
  } finally {
    extract.destroy();
    await reading;
  }
}
