import { type FileHandle, open } from "node:fs/promises";
import { basename } from "node:path";
import {
  ARRAY_TYPES,
  elementCount,
  type FixedDType,
  type Shape,
  type TypedArray,
} from "@pollen-ml/tensor-serialization";
import type { ExternalTensor } from "./messages.js";

// Whole pages, so that the runtime can map the weights instead of copying them.
const ALIGNMENT = 4096;
const MAX_WRITE_BYTES = 2 ** 30;

/** A tensor's place in a file. */
export interface WeightSlot {
  readonly tensor: ExternalTensor;
  /** Writes the next elements. */
  append(elements: TypedArray): Promise<void>;
}

/** External data that is written as it is made, so that a model need not fit in memory to be built. */
export class WeightFile {
  readonly #file: FileHandle;
  readonly #location: string;
  #end = 0;

  private constructor(file: FileHandle, location: string) {
    this.#file = file;
    this.#location = location;
  }

  /** The file must lie beside the graph's. */
  static async create(path: string): Promise<WeightFile> {
    return new WeightFile(await open(path, "w"), basename(path));
  }

  reserve(dtype: FixedDType, shape: Shape): WeightSlot {
    const length = elementCount(shape) * ARRAY_TYPES[dtype].BYTES_PER_ELEMENT;
    let position = Math.ceil(this.#end / ALIGNMENT) * ALIGNMENT;
    this.#end = position + length;
    return {
      tensor: { dtype, shape, location: this.#location, offset: position, length },
      append: async ({ buffer, byteOffset, byteLength }) => {
        for (let done = 0; done < byteLength; ) {
          const part = new Uint8Array(
            buffer,
            byteOffset + done,
            Math.min(byteLength - done, MAX_WRITE_BYTES),
          );
          const { bytesWritten } = await this.#file.write(part, 0, part.length, position);
          done += bytesWritten;
          position += bytesWritten;
        }
      },
    };
  }

  close(): Promise<void> {
    return this.#file.close();
  }
}
