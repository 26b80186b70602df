import { createHash } from "node:crypto";
import { invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import {
  type ByteSource,
  type FixedDType,
  formatShape,
  fromRaw,
  openSafetensors,
  type SafetensorsEntry,
  type Shape,
  type Tensor,
} from "@pollen-ml/tensor-serialization";
import { fileSource, hasCheckpoint, readShardMap, SINGLE_FILE } from "../../files/checkpoint.js";
import type { ModelFiles } from "../../files/model-files.js";

interface Shard {
  readonly source: ByteSource;
  readonly entries: ReadonlyMap<string, SafetensorsEntry>;
}

/** One weight of a checkpoint, not yet read. */
export interface Weight {
  readonly dtype: FixedDType;
  /** A few rows at a time, so that neither memory nor the event loop is taken up by a large one. */
  parts(): AsyncIterable<Tensor>;
}

const FLOAT_TYPES: Readonly<Record<string, FixedDType>> = { F32: "FP32", F16: "FP16", BF16: "BF16" };
const READ_BYTES = 2 ** 25;
const PART_ELEMENTS = 2 ** 18;
const SAMPLE_BYTES = 512;

/** A checkpoint whose files are opened when a weight is asked for. */
export class Weights {
  readonly #files: ModelFiles;
  readonly #shardMap: Readonly<Record<string, string>> | undefined;
  readonly #partial: boolean;
  readonly #shards = new Map<string, Promise<Shard>>();

  private constructor(files: ModelFiles, shardMap: Record<string, string> | undefined, partial: boolean) {
    this.#files = files;
    this.#shardMap = shardMap;
    this.#partial = partial;
  }

  /** With `partial`, files on the hub are read in ranges instead of being downloaded. */
  static async open(files: ModelFiles, partial: boolean): Promise<Weights> {
    if (!hasCheckpoint(files)) throw new PollenError("UNSUPPORTED", `${files.reference} has no safetensors`);
    return new Weights(files, await readShardMap(files), partial);
  }

  get fileNames(): string[] {
    return this.#shardMap ? [...new Set(Object.values(this.#shardMap))].sort() : [SINGLE_FILE];
  }

  /** Tells checkpoints apart on any machine: by the hub's commit, or else by a sample of every weight. */
  async identity(): Promise<string> {
    if (this.#files.commit) return this.#files.commit;
    const hash = createHash("sha256");
    for (const file of this.fileNames) {
      const { source, entries } = await this.#shard(file);
      for (const [name, { offset, length }] of entries) {
        const half = Math.floor(length / 2);
        hash.update(name).update(await source.read(offset + half, Math.min(half, SAMPLE_BYTES)));
      }
    }
    return hash.digest("hex");
  }

  /** It must have the shape that the configuration implies. */
  async find(name: string, shape: Shape): Promise<Weight> {
    const file = this.#shardMap ? this.#shardMap[name] : SINGLE_FILE;
    const shard = file === undefined ? undefined : await this.#shard(file);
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

  #shard(file: string): Promise<Shard> {
    const shard = this.#shards.get(file) ?? this.#openShard(file);
    this.#shards.set(file, shard);
    return shard;
  }

  async #openShard(file: string): Promise<Shard> {
    const open = async (source: ByteSource) => ({ source, entries: (await openSafetensors(source)).entries });
    const remote = this.#partial ? this.#files.remote?.(file) : undefined;
    try {
      if (remote) return await open(remote);
    } catch (error) {
      if ((error as PollenError).code !== "UNSUPPORTED") throw error;
    }
    const path = await this.#files.download(file);
    return open(await fileSource(path)).catch((cause) => {
      throw invalidArgument(`cannot read ${path}: ${messageOf(cause)}`, { cause });
    });
  }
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
