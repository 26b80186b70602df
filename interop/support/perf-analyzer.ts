import { type ChildProcess, execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { setPriority } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { python } from "./python.js";

export interface PerfAnalyzerOptions {
  /** `host:port`. */
  readonly address: string;
  readonly protocol: "http" | "grpc";
  readonly model: string;
  readonly concurrency?: number;
  readonly batchSize?: number;
  /** The dimensions after the batch axis, for each input that has free ones. */
  readonly shapes?: Readonly<Record<string, readonly number[]>>;
  /** `zero`, `random` (the default) or the path of a JSON file of requests. */
  readonly inputData?: string;
  /** The length of one window. The figure is the mean of three, so a run takes about 3.6 times this. */
  readonly windowMs?: number;
  /** More flags, such as `--streaming`. */
  readonly args?: readonly string[];
}

const MAX_THREADS_WITHOUT_HELP = 16;

/**
 * Among dozens of caller threads on a few cores, the thread that counts their requests falls behind for
 * good and never reports. Raising it needs root, and must wait until the callers no longer inherit from it.
 */
async function favourReportingThread(child: ChildProcess, callers: number): Promise<void> {
  const pid = child.pid as number;
  while (child.exitCode === null && child.signalCode === null) {
    if (readdirSync(`/proc/${pid}/task`).length > callers) return setPriority(pid, -15);
    await sleep(20);
  }
}

/** Runs NVIDIA's load generator and returns its requests per second. Rejects if a request fails. */
export async function perfAnalyzer(options: PerfAnalyzerOptions): Promise<number> {
  const { address, protocol, model, concurrency = 1, batchSize = 1, windowMs = 1000 } = options;
  const bin = dirname(python("perf-analyzer"));
  const running = promisify(execFile)(
    join(bin, "perf_analyzer"),
    [
      ...["-u", address, "-i", protocol, "-m", model, "-b", String(batchSize)],
      `--concurrency-range=${concurrency}`,
      `--measurement-interval=${windowMs}`,
      // Take the first three windows as they come, so that every run has the same length.
      "--stability-percentage=999",
      `--input-data=${options.inputData ?? "random"}`,
      ...Object.entries(options.shapes ?? {}).map(([name, shape]) => `--shape=${name}:${shape.join(",")}`),
      ...(protocol === "grpc" ? ["--async", "--max-threads=1"] : []),
      ...(options.args ?? []),
    ],
    {
      timeout: 30_000 + 6 * windowMs,
      killSignal: "SIGKILL",
      env: {
        ...process.env,
        LD_LIBRARY_PATH: join(bin, "../lib/python3.11/site-packages/nvidia/cuda_runtime/lib"),
      },
    },
  );
  const isCrowd = protocol === "http" && concurrency > MAX_THREADS_WITHOUT_HELP;
  const [{ stdout, stderr }] = await Promise.all([
    running,
    isCrowd && favourReportingThread(running.child, concurrency),
  ]);
  const rows = stdout.match(/throughput: ([\d.e+]+) infer\/sec/);
  if (!rows || /had error|Failed/.test(stderr)) throw new Error(`perf_analyzer failed:\n${stdout}${stderr}`);
  return Number(rows[1]) / batchSize;
}
