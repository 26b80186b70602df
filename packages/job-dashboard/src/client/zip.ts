import { createReadStream, createWriteStream, readFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { deflateRawSync } from "node:zlib";
import { ZipFile } from "yazl";
import { SMALL_FILE_BYTES, STREAM_CHUNK_BYTES, shareTurn } from "../small-files.js";
import type { ProjectFile } from "./project-files.js";

/** The library takes small files faster than it writes them, so this many are followed by a streamed one. */
const MAX_BUFFERED_FILES = 32;
const SAMPLE_BYTES = 32 * 1024;

/** Weights, images and archives do not, and trying would take most of an upload's time. */
async function shrinks({ path, bytes }: ProjectFile): Promise<boolean> {
  if (bytes <= SMALL_FILE_BYTES) return true;
  const start = Math.floor(bytes / 2);
  const sample = await buffer(createReadStream(path, { start, end: start + SAMPLE_BYTES - 1 }));
  return deflateRawSync(sample, { level: 1 }).length < 0.9 * sample.length;
}

export async function writeZip(
  path: string,
  files: readonly ProjectFile[],
  signal?: AbortSignal,
): Promise<void> {
  const zip = new ZipFile();
  const output = zip.outputStream as Readable;
  const fail = (error: Error) => output.destroy(error);
  zip.on("error", fail);

  async function add(file: ProjectFile, mayBuffer: boolean): Promise<void> {
    if (file.name.endsWith("/")) return zip.addEmptyDirectory(file.name);
    const options = {
      mode: file.executable ? 0o100755 : 0o100644,
      compressionLevel: (await shrinks(file)) ? 1 : 0,
    };
    if (mayBuffer && file.bytes <= SMALL_FILE_BYTES)
      return zip.addBuffer(readFileSync(file.path), file.name, options);
    await new Promise<void>((reached) =>
      zip.addReadStreamLazy(file.name, { ...options, size: file.bytes }, (give) => {
        const highWaterMark = Math.min(file.bytes + 1, STREAM_CHUNK_BYTES);
        const stream = createReadStream(file.path, { highWaterMark }).on("error", fail);
        const release = () => stream.destroy();
        output.once("close", release);
        give(
          null,
          stream.once("close", () => output.off("close", release)),
        );
        reached();
      }),
    );
  }
  async function addAll(): Promise<void> {
    for (const [index, file] of files.entries()) {
      await shareTurn();
      if (output.destroyed) return;
      await add(file, (index + 1) % MAX_BUFFERED_FILES > 0);
    }
    zip.end();
  }
  addAll().catch(fail);
  await pipeline(output, createWriteStream(path), { signal });
}
