import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { python } from "../../support/python.js";

export const SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct";

/** Runs `reference.py`, and gives what it prints. */
export async function writeReferences(folder: string, what: string): Promise<string> {
  const script = join(import.meta.dirname, "reference.py");
  // PyTorch's threads spin while they wait for each other, which is very slow on a shared machine.
  const env = { ...process.env, OMP_NUM_THREADS: "1" };
  return (await promisify(execFile)(python("transformers"), [script, folder, what], { env })).stdout;
}
