import { type FileHandle, open, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { extname } from "node:path";
import { invalidArgument } from "@pollen-ml/core";
import { npyHeader } from "@pollen-ml/tensor-serialization";
import { type Embeddings, vectorJson } from "@pollen-ml/text-models";
import type { TextRecord } from "./records.js";

/** What a run is of. A later run continues it only if these agree. */
export interface Plan {
  readonly rows: number;
  readonly inputHash: string;
  /** The vector of a fixed text, which changes with the weights and with every setting that matters. */
  readonly probe: readonly number[];
}

interface Checkpoint extends Plan {
  readonly version: number;
  done: number;
  bytes: number;
  truncated: number;
  tokens: number;
}

const CHECKPOINT_VERSION = 1;
const PROBE_TOLERANCE = 1e-4;

export function outputFormat(path: string): "npy" | "jsonl" {
  const extension = extname(path).toLowerCase();
  if (extension === ".npy") return "npy";
  if (extension === ".jsonl" || extension === ".ndjson") return "jsonl";
  throw invalidArgument(`the output must end in .npy or .jsonl, got ${path}`);
}

/** Vectors on their way into `PATH.partial`, which takes the real name once it is whole. */
export class VectorFile {
  readonly #path: string;
  readonly #file: FileHandle;
  readonly #checkpoint: Checkpoint;

  private constructor(path: string, file: FileHandle, checkpoint: Checkpoint) {
    this.#path = path;
    this.#file = file;
    this.#checkpoint = checkpoint;
  }

  static async open(path: string, plan: Plan, notify: (message: string) => void): Promise<VectorFile> {
    const earlier = await readCheckpoint(path);
    const resumes = earlier !== undefined && continues(earlier, plan);
    if (resumes) notify(`resuming after ${earlier.done} of ${plan.rows} records`);
    else if (earlier) notify("starting again: the unfinished run had another input, model or settings");
    if (!resumes) await rm(`${path}.resume`, { force: true });

    const checkpoint = resumes
      ? earlier
      : { ...plan, version: CHECKPOINT_VERSION, done: 0, bytes: 0, truncated: 0, tokens: 0 };
    const output = new VectorFile(path, await open(`${path}.partial`, "a"), checkpoint);
    await output.#file.truncate(checkpoint.bytes);
    if (!resumes && outputFormat(path) === "npy")
      await output.#write(npyHeader("FP32", [plan.rows, plan.probe.length]));
    return output;
  }

  get progress(): Readonly<Pick<Checkpoint, "done" | "truncated" | "tokens">> {
    return this.#checkpoint;
  }

  /** The checkpoint follows the data to disk, so it never counts a row that a crash could lose. */
  async append(
    records: readonly TextRecord[],
    { vectors, truncated, tokenCount }: Embeddings,
  ): Promise<void> {
    const checkpoint = this.#checkpoint;
    const encode =
      outputFormat(this.#path) === "npy"
        ? (vector: Float32Array) => new Uint8Array(vector.buffer, vector.byteOffset, vector.byteLength)
        : (vector: Float32Array, row: number) => {
            const fields = {
              index: checkpoint.done + row,
              id: records[row].id,
              truncated: truncated[row] || undefined,
            };
            return Buffer.from(`${JSON.stringify(fields).slice(0, -1)},"embedding":${vectorJson(vector)}}\n`);
          };
    await this.#write(Buffer.concat(vectors.map(encode)));
    await this.#file.datasync();
    checkpoint.done += records.length;
    checkpoint.truncated += truncated.filter(Boolean).length;
    checkpoint.tokens += tokenCount;
    await writeFile(`${this.#path}.resume.tmp`, JSON.stringify(checkpoint));
    await rename(`${this.#path}.resume.tmp`, `${this.#path}.resume`);
  }

  async finish(): Promise<void> {
    await this.close();
    await rename(`${this.#path}.partial`, this.#path);
    await rm(`${this.#path}.resume`, { force: true });
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  async #write(bytes: Uint8Array): Promise<void> {
    await this.#file.appendFile(bytes);
    this.#checkpoint.bytes += bytes.length;
  }
}

/** A checkpoint that is damaged, of another version or ahead of its data counts as none. */
async function readCheckpoint(path: string): Promise<Checkpoint | undefined> {
  try {
    const checkpoint: Checkpoint = JSON.parse(await readFile(`${path}.resume`, "utf8"));
    const { size } = await stat(`${path}.partial`);
    return checkpoint.version === CHECKPOINT_VERSION && size >= checkpoint.bytes ? checkpoint : undefined;
  } catch {
    return undefined;
  }
}

function continues(earlier: Plan, { inputHash, probe }: Plan): boolean {
  const tolerance = PROBE_TOLERANCE * Math.hypot(...probe);
  return (
    earlier.inputHash === inputHash &&
    earlier.probe.length === probe.length &&
    Math.hypot(...probe.map((value, index) => value - earlier.probe[index])) <= tolerance
  );
}
