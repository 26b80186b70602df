import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { python } from "../../support/python.js";

export const MINILM = "sentence-transformers/all-MiniLM-L6-v2";

export function runPython(environment: string, script: string, args: string[] = [], input?: unknown): string {
  const options = {
    input: JSON.stringify(input),
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 2 ** 28,
    // PyTorch's threads spin while they wait for each other, which is very slow on a shared machine.
    env: { ...process.env, OMP_NUM_THREADS: "1" },
  } as const;
  return execFileSync(python(environment), [join(import.meta.dirname, "python", script), ...args], options);
}

export function cosine(a: ArrayLike<number>, b: ArrayLike<number>): number {
  const [left, right] = [Array.from(a), Array.from(b)];
  if (left.length !== right.length) throw new Error(`lengths ${left.length} and ${right.length} differ`);
  return (
    left.reduce((sum, value, i) => sum + value * right[i], 0) / Math.hypot(...left) / Math.hypot(...right)
  );
}
