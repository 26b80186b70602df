import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { posix } from "node:path";
import { invalidArgument, messageOf } from "@pollen-ml/core";
import {
  type ByteSource,
  formatShape,
  openSafetensors,
  type SafetensorsReader,
  type Shape,
  Tensor,
  toFloat32,
} from "@pollen-ml/tensor-serialization";
import { z } from "zod";
import { type ModelFiles, readJson } from "./model-files.js";

export const SINGLE_FILE = "model.safetensors";
const SHARD_INDEX = "model.safetensors.index.json";
const ShardIndex = z.object({ weight_map: z.record(z.string(), z.string().regex(/^[^/\\]+$/)) });

export function hasCheckpoint(files: ModelFiles): boolean {
  return files.has(SINGLE_FILE) || files.has(SHARD_INDEX);
}

/** The local paths of the safetensors files in one of a model's folders. */
export async function downloadCheckpoint(files: ModelFiles, folder = ""): Promise<string[]> {
  const shards = await readShardMap(files, folder);
  const names = shards ? new Set(Object.values(shards)) : [SINGLE_FILE];
  const paths: string[] = [];
  for (const name of names) paths.push(await files.download(posix.join(folder, name)));
  return paths;
}

/** The shard that holds each weight, or nothing where all are in `SINGLE_FILE`. */
export async function readShardMap(
  files: ModelFiles,
  folder = "",
): Promise<Record<string, string> | undefined> {
  const index = posix.join(folder, SHARD_INDEX);
  const sharded = files.has(index) && !files.has(posix.join(folder, SINGLE_FILE));
  return sharded ? (await readJson(files, index, ShardIndex)).weight_map : undefined;
}

export async function fileSource(path: string): Promise<ByteSource> {
  return { size: (await stat(path)).size, read: (offset, length) => readRange(path, offset, length) };
}

async function readRange(path: string, start: number, length: number): Promise<Uint8Array> {
  const bytes = new Uint8Array(length);
  if (length === 0) return bytes;
  let filled = 0;
  for await (const chunk of createReadStream(path, {
    start,
    end: start + length - 1,
    highWaterMark: 1 << 20,
  })) {
    bytes.set(chunk, filled);
    filled += chunk.length;
  }
  return bytes.subarray(0, filled);
}

/** Weights by name, read one at a time from any number of safetensors files. */
export class Checkpoint {
  readonly #readers = new Map<string, SafetensorsReader>();

  static async open(paths: readonly string[]): Promise<Checkpoint> {
    const checkpoint = new Checkpoint();
    for (const path of paths) {
      const reader = await openSafetensors(await fileSource(path)).catch((cause) => {
        throw invalidArgument(`cannot read ${path}: ${messageOf(cause)}`, { cause });
      });
      for (const name of reader.entries.keys()) checkpoint.#readers.set(name, reader);
    }
    return checkpoint;
  }

  has(name: string): boolean {
    return this.#readers.has(name);
  }

  /** A weight as float32, however it is stored. It must have the shape that the configuration implies. */
  async read(name: string, shape: Shape): Promise<Tensor<"FP32">> {
    const tensor = await this.#readers.get(name)?.read(name);
    if (!tensor) throw invalidArgument(`the checkpoint has no weight '${name}'`);
    if (formatShape(tensor.shape) !== formatShape(shape)) {
      throw invalidArgument(
        `weight '${name}' is ${formatShape(tensor.shape)}, but config.json implies ${formatShape(shape)}`,
      );
    }
    return new Tensor("FP32", shape, toFloat32(tensor));
  }
}
