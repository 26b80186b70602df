import { readFile } from "node:fs/promises";
import { join, sep } from "node:path";
import { checkLimit, invalidArgument, type Limit, messageOf } from "@pollen-ml/core";
import {
  type DType,
  elementCount,
  fromRaw,
  fromValues,
  pad,
  type Shape,
  type Tensor,
} from "@pollen-ml/tensor-serialization";

/** A caller may send a config, so a name in one never leads out of its folder. */
export function pathInside(folder: string, name: string): string {
  const path = join(folder, name);
  if (path.startsWith(folder + sep)) return path;
  throw invalidArgument(`'${name}' must name a file inside the model's folder`);
}

/** Reads a file that a config names. A bound function has no folder. */
export async function readStored(
  folder: string | undefined,
  subfolder: string,
  name: string,
): Promise<Buffer> {
  if (folder === undefined)
    throw invalidArgument(`'${name}' cannot be read: only a model in a repository has files`);
  return readFile(pathInside(join(folder, subfolder), name)).catch((cause) => {
    throw invalidArgument(`cannot read '${name}': ${messageOf(cause)}`, { cause });
  });
}

export function tensorFromFile(name: string, dtype: DType, shape: Shape, bytes: Uint8Array): Tensor {
  try {
    return fromRaw(dtype, shape, bytes);
  } catch (cause) {
    throw invalidArgument(`'${name}': ${messageOf(cause)}`, { cause });
  }
}

const MAX_MADE_UP_ELEMENTS: Limit = { name: "MAX_MADE_UP_ELEMENTS", max: 2 ** 26, unit: "elements" };

/** The size of a tensor that a config asks for and no file holds. */
export function madeUpCount(shape: Shape): number {
  checkLimit("a warm-up input or initial state", elementCount(shape), MAX_MADE_UP_ELEMENTS);
  return elementCount(shape);
}

export function zeros(dtype: DType, shape: Shape): Tensor {
  return pad(fromValues(dtype, [0], []), [madeUpCount(shape)]).reshape(shape);
}
