import { statSync } from "node:fs";
import { lstat, opendir, realpath, stat } from "node:fs/promises";
import { join, sep } from "node:path";
import { PollenError } from "@pollen-ml/core";
import type { OutputFile, OutputListing, TensorPreview } from "../api.js";
import { shareTurn } from "../small-files.js";
import { ignoreMissing } from "../store/folders.js";
import { previewTensors } from "./tensor-preview.js";

const MAX_LISTED_ENTRIES = 10_000;

/** The files that a job wrote to `POLLEN_OUTPUT_DIR`. */
export class JobOutputs {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  async list(): Promise<OutputListing> {
    const files: OutputFile[] = [];
    const folders = (await this.#root()) ? [""] : [];
    let seen = 0;
    walk: for (const parent of folders) {
      const entries = await opendir(join(this.folder, parent), { bufferSize: 1024 }).catch(ignoreMissing);
      for await (const entry of entries ?? []) {
        await shareTurn();
        if (++seen > MAX_LISTED_ENTRIES) break walk;
        const path = join(parent, entry.name);
        if (entry.isDirectory()) folders.push(path);
        const isShown = entry.isFile() || (entry.isSymbolicLink() && (await this.#resolve(path)));
        const file = isShown && statSync(join(this.folder, path), { throwIfNoEntry: false });
        if (file) files.push({ path, bytes: file.size, modified: Math.round(file.mtimeMs) });
      }
    }
    const { compare } = new Intl.Collator("en", { numeric: true });
    return { files: files.sort((a, b) => compare(a.path, b.path)), truncated: seen > MAX_LISTED_ENTRIES };
  }

  /** Where an output file really is. Links are followed only inside the folder. */
  async locate(path: string): Promise<string> {
    const real = await this.#resolve(path);
    if (!real) throw new PollenError("NOT_FOUND", `the job has no output file '${path}'`);
    return real;
  }

  /** The shapes and first values in a `.npy` or `.safetensors` file of any size. */
  async previewTensors(path: string): Promise<TensorPreview[]> {
    return previewTensors(await this.locate(path), path);
  }

  async #root(): Promise<string | undefined> {
    const entry = await lstat(this.folder).catch(ignoreMissing);
    return entry?.isDirectory() ? realpath(this.folder) : undefined;
  }

  async #resolve(path: string): Promise<string | undefined> {
    const root = await this.#root();
    const real = root && (await realpath(join(root, path)).catch(() => undefined));
    return real?.startsWith(root + sep) && (await stat(real)).isFile() ? real : undefined;
  }
}
