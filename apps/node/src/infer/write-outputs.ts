import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { invalidArgument, messageOf } from "@pollen-ml/core";
import type { Tensors } from "@pollen-ml/model-runtime";
import { split, type Tensor, toNpy } from "@pollen-ml/tensor-serialization";
import { stringifyElements } from "@pollen-ml/triton-bridge";

/** Writes a `.npy` file for each output, and returns their paths by name. */
export async function saveOutputs(outputs: Tensors, folder: string): Promise<Record<string, string>> {
  await mkdir(folder, { recursive: true });
  const paths: Record<string, string> = {};
  for (const [name, tensor] of Object.entries(outputs)) {
    // The server chooses the names, and ONNX exporters put slashes in them.
    paths[name] = join(folder, `${encodeURIComponent(name)}.npy`);
    await writeFile(paths[name], toNpy(tensor));
  }
  return paths;
}

/** JSON of nested lists by name, with a line for each output. */
export function formatNested(outputs: Tensors): string {
  const lines = formatEach(outputs, (name, tensor) => `  ${JSON.stringify(name)}: ${nestedLists(tensor)}`);
  return `{\n${lines.join(",\n")}\n}`;
}

export function formatKServe(modelName: string, outputs: Tensors): string {
  const entries = formatEach(outputs, (name, tensor) => {
    const header = JSON.stringify({ name, datatype: tensor.dtype, shape: tensor.shape });
    return `${header.slice(0, -1)},"data":${stringifyElements(tensor)}}`;
  });
  return `{"model_name":${JSON.stringify(modelName)},"outputs":[${entries.join(",")}]}`;
}

function formatEach(outputs: Tensors, format: (name: string, tensor: Tensor) => string): string[] {
  return Object.entries(outputs).map(([name, tensor]) => {
    try {
      return format(name, tensor);
    } catch (cause) {
      throw invalidArgument(`cannot print output '${name}': ${messageOf(cause)}; use --out-dir`, { cause });
    }
  });
}

function nestedLists(tensor: Tensor): string {
  const [rows, ...rest] = tensor.shape;
  if (rows === undefined) return stringifyElements(tensor).slice(1, -1);
  if (rest.length === 0) return stringifyElements(tensor);
  return `[${split(tensor, Array(rows).fill(1))
    .map((row) => nestedLists(row.reshape(rest)))
    .join(",")}]`;
}
