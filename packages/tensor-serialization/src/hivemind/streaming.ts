import { checkLimit, invalidArgument, PollenError } from "@pollen-ml/core";
import { Compression, type TensorMessage } from "./messages.js";
import { joinPieces } from "./wire.js";

export const STREAMING_CHUNK_BYTES = 64 * 1024;
const DEFAULT_MAX_BYTES = 2 ** 30;
/** What a part costs to hold besides its buffer, so that empty parts also reach the limit. */
const PART_OVERHEAD_BYTES = 128;

export interface CombineOptions {
  /** The most that all the parts together may hold. Default 1 GiB. */
  readonly maxBytes?: number;
}

/** Cuts the compressed bytes into parts that view them. */
export function splitForStreaming(
  message: TensorMessage,
  chunkBytes = STREAMING_CHUNK_BYTES,
): TensorMessage[] {
  if (!Number.isSafeInteger(chunkBytes) || chunkBytes < 1) {
    throw invalidArgument(`the chunk size must be a positive integer, not ${chunkBytes}`);
  }
  const { buffer } = message;
  const chunks = Math.ceil(buffer.length / chunkBytes);
  const parts = [{ ...message, buffer: buffer.subarray(0, chunkBytes), chunks }];
  for (let start = chunkBytes; start < buffer.length; start += chunkBytes) {
    parts.push({
      buffer: buffer.subarray(start, start + chunkBytes),
      size: [],
      requiresGrad: false,
      dtype: "",
      compression: Compression.NONE,
      chunks: 0,
    });
  }
  return parts;
}

function join([first, ...rest]: TensorMessage[]): TensorMessage {
  if (first.chunks > 0 && first.chunks !== rest.length + 1) {
    throw new PollenError("DATA_LOSS", `a tensor of ${first.chunks} parts arrived in ${rest.length + 1}`);
  }
  if (rest.length === 0) return { ...first, chunks: 0 };
  return { ...first, buffer: joinPieces([first, ...rest].map((part) => part.buffer)), chunks: 0 };
}

/** Collects the parts of any number of tensors as they arrive. A part with a dtype starts the next tensor. */
export class TensorAssembler {
  readonly #tensors: TensorMessage[][] = [];
  readonly #maxBytes: number;
  #bytes = 0;

  constructor({ maxBytes = DEFAULT_MAX_BYTES }: CombineOptions = {}) {
    this.#maxBytes = maxBytes;
  }

  add(parts: Iterable<TensorMessage>): this {
    for (const part of parts) {
      this.#bytes += part.buffer.length + part.size.length * 8 + part.dtype.length + PART_OVERHEAD_BYTES;
      checkLimit("a stream of tensors", this.#bytes, {
        name: "maxBytes",
        max: this.#maxBytes,
        unit: "bytes",
      });
      if (part.dtype) this.#tensors.push([]);
      const tensor = this.#tensors.at(-1);
      if (!tensor) throw invalidArgument("the first part of a streamed tensor has no dtype");
      tensor.push(part);
    }
    return this;
  }

  finish(): TensorMessage[] {
    return this.#tensors.splice(0).map(join);
  }
}

/** The inverse of `splitForStreaming`. */
export function combineFromStreaming(
  parts: Iterable<TensorMessage>,
  options?: CombineOptions,
): TensorMessage {
  const tensors = new TensorAssembler(options).add(parts).finish();
  if (tensors.length !== 1) throw invalidArgument(`expected the parts of one tensor, got ${tensors.length}`);
  return tensors[0];
}
