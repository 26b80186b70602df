import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Model, ModelRegistry } from "@pollen-ml/model-runtime";
import { pathInside } from "../assembly/stored-data.js";

/** Opens models from a caller's files, in a folder that lasts for as long as they are served. */
export async function openUploaded(
  files: Readonly<Record<string, Uint8Array>>,
  registry: ModelRegistry,
  open: (folder: string) => Promise<Model[]>,
): Promise<Model[]> {
  const folder = await mkdtemp(join(tmpdir(), "pollen-upload-"));
  const remove = () => rm(folder, { recursive: true, force: true });
  try {
    for (const [name, bytes] of Object.entries(files)) {
      const path = pathInside(folder, name);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, bytes);
    }
    const models = await open(folder);
    let wasServed = false;
    registry.listeners.add(function watch() {
      const isServed = registry.localModels().includes(models[0]);
      wasServed ||= isServed;
      if (wasServed && !isServed && registry.listeners.delete(watch)) remove().catch(process.emitWarning);
    });
    return models;
  } catch (error) {
    await remove();
    throw error;
  }
}
