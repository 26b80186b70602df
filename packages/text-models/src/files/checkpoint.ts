import { open as openFile, stat } from "node:fs/promises";
import { posix } from "node:path";
import { invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import {
  type ByteSource,
  elementCount,
  type FixedDType,
  formatShape,
  fromRaw,
  openSafetensors,
  type SafetensorsEntry,
  type Shape,
  Tensor,
  toFloat32,
} from "@pollen-ml/tensor-serialization";
import { z } from "zod";
import { type ModelFiles, readJson } from "./model-files.js";

interface Shard {
  readonly source: ByteSource;
  readonly entries: ReadonlyMap<string, SafetensorsEntry>;
}

/** One weight of a checkpoint, not yet read. */
interface Weight {
  readonly dtype: FixedDType;
  /** A few rows at a time, so that neither memory nor the event loop is taken up by a large one. */
  parts(): AsyncIterable<Tensor>;
}

interface CheckpointOptions {
  /** One of the model's folders. Its top by default. */
  readonly folder?: string;
  /** Reads files on the hub in ranges, instead of downloading them. */
  readonly partial?: boolean;
}

const SINGLE_FILE = "model.safetensors";
const SHARD_INDEX = "model.safetensors.index.json";
const ShardIndex = z.object({ weight_map: z.record(z.string(), z.string().regex(/^[^/\\]+$/)) });
const FLOAT_TYPES: Readonly<Record<string, FixedDType>> = {
  F64: "FP64",
  F32: "FP32",
  F16: "FP16",
  BF16: "BF16",
};
const READ_BYTES = 2 ** 25;
const PART_ELEMENTS = 2 ** 18;

export function hasCheckpoint(files: ModelFiles): boolean {
  return files.has(SINGLE_FILE) || files.has(SHARD_INDEX);
}

/** Weights by name, in one safetensors file or in shards. A file is opened when one of its weights is asked for. */
export class Checkpoint {
  /** Relative to the model's folder. */
  readonly paths: readonly string[];
  readonly #files: ModelFiles;
  readonly #pathOf: (weight: string) => string | undefined;
  readonly #partial: boolean;
  readonly #shards = new Map<string, Promise<Shard>>();

  private constructor(files: ModelFiles, layout: string | Map<string, string>, partial: boolean) {
    const isSingle = typeof layout === "string";
    this.paths = isSingle ? [layout] : [...new Set(layout.values())].sort();
    this.#pathOf = (weight) => (isSingle ? layout : layout.get(weight));
    this.#files = files;
    this.#partial = partial;
  }

  static async open(files: ModelFiles, { folder = "", partial = false }: CheckpointOptions = {}) {
    const [single, index] = [SINGLE_FILE, SHARD_INDEX].map((name) => posix.join(folder, name));
    if (files.has(single)) return new Checkpoint(files, single, partial);
    if (!files.has(index))
      throw new PollenError("UNSUPPORTED", `${posix.join(files.reference, folder)} has no safetensors`);
    const shards = Object.entries((await readJson(files, index, ShardIndex)).weight_map);
    const layout = new Map(shards.map(([weight, name]) => [weight, posix.join(folder, name)]));
    return new Checkpoint(files, layout, partial);
  }

  async has(name: string): Promise<boolean> {
    return (await this.#shardOf(name))?.entries.has(name) ?? false;
  }

  /** It must have the shape that the configuration implies. */
  async find(name: string, shape: Shape): Promise<Weight> {
    const shard = await this.#shardOf(name);
    const entry = shard?.entries.get(name);
    if (!shard || !entry) throw invalidArgument(`the checkpoint has no weight '${name}'`);
    if (formatShape(entry.shape) !== formatShape(shape)) {
      const shapes = `${formatShape(entry.shape)}, but config.json implies ${formatShape(shape)}`;
      throw invalidArgument(`weight '${name}' is ${shapes}`);
    }
    const dtype = FLOAT_TYPES[entry.type];
    if (!dtype)
      throw new PollenError("UNSUPPORTED", `weight '${name}' has the unsupported type ${entry.type}`);
    return { dtype, parts: () => readParts(shard.source, entry, dtype) };
  }

  /** A whole weight as float32, however it is stored. */
  async read(name: string, shape: Shape): Promise<Tensor<"FP32">> {
    const weight = await this.find(name, shape);
    const data = new Float32Array(elementCount(shape));
    let filled = 0;
    for await (const part of weight.parts()) {
      data.set(toFloat32(part), filled);
      filled += part.data.length;
    }
    return new Tensor("FP32", shape, data);
  }

  #shardOf(weight: string): Promise<Shard> | undefined {
    const path = this.#pathOf(weight);
    if (path === undefined) return undefined;
    const shard = this.#shards.get(path) ?? this.#openShard(path);
    this.#shards.set(path, shard);
    return shard;
  }

  async #openShard(path: string): Promise<Shard> {
    const open = async (source: ByteSource) => ({ source, entries: (await openSafetensors(source)).entries });
    const remote = this.#partial ? this.#files.remote?.(path) : undefined;
    try {
      if (remote) return await open(remote);
    } catch (error) {
      if ((error as PollenError).code !== "UNSUPPORTED") throw error;
    }
    const local = await this.#files.download(path);
    const { size } = await stat(local);
    return open({ size, read: (offset, length) => readRange(local, offset, length) }).catch((cause) => {
      throw invalidArgument(`cannot read ${local}: ${messageOf(cause)}`, { cause });
    });
  }
}

async function readRange(path: string, position: number, length: number): Promise<Uint8Array> {
  const file = await openFile(path);
  const bytes = new Uint8Array(length);
  const { bytesRead } = await file.read(bytes, 0, length, position).finally(() => file.close());
  if (bytesRead < length) throw new PollenError("UNAVAILABLE", `${path} changed while it was being read`);
  return bytes;
}

async function* readParts(source: ByteSource, entry: SafetensorsEntry, dtype: FixedDType) {
  const [rows, columns = 1] = entry.shape;
  const rowBytes = entry.length / rows;
  const readBytes = Math.ceil(READ_BYTES / rowBytes) * rowBytes;
  const partBytes = Math.ceil(PART_ELEMENTS / columns) * rowBytes;
  for (let offset = 0; offset < entry.length; offset += readBytes) {
    const bytes = await source.read(entry.offset + offset, Math.min(readBytes, entry.length - offset));
    for (let start = 0; start < bytes.length; start += partBytes) {
      const part = bytes.subarray(start, start + partBytes);
      yield fromRaw(dtype, [part.length / rowBytes, columns], part);
    }
  }
}
