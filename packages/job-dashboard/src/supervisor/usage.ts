import { renameSync, writeFileSync } from "node:fs";
import type { UsageSample } from "../api.js";
import { readJson, usageFile } from "../store/folders.js";
import { type ProcessInfo, processes } from "./process-table.js";
import type { ProcessTree } from "./process-tree.js";

export const SAMPLE_INTERVAL_MS = 1000;
const MAX_SAMPLES = 600;

/** Records the CPU and memory of a process tree. A long job gets coarser samples, not more of them. */
export class UsageRecorder {
  readonly #file: string;
  readonly #tree: ProcessTree;
  #samples: UsageSample[];
  #intervalMs = SAMPLE_INTERVAL_MS;
  #lastAt = Date.now();
  #lastCpuSeconds = 0;
  #peakBytes = 0;

  constructor(folder: string, tree: ProcessTree) {
    this.#file = usageFile(folder);
    this.#tree = tree;
    this.#samples = readJson(this.#file) ?? [];
  }

  observe(table: readonly ProcessInfo[]): void {
    const members = this.#tree.members(table);
    const bytes = members.reduce((sum, { pid }) => sum + processes.residentBytes(pid), 0);
    this.#peakBytes = Math.max(this.#peakBytes, bytes);
    const now = Date.now();
    if (members.length === 0 || now - this.#lastAt < this.#intervalMs - SAMPLE_INTERVAL_MS / 2) return;

    const cpuSeconds = members.reduce((sum, member) => sum + member.cpuSeconds, 0);
    const cpus = (1000 * Math.max(0, cpuSeconds - this.#lastCpuSeconds)) / (now - this.#lastAt);
    this.#samples.push([now, Math.round(cpus * 100) / 100, this.#peakBytes]);
    [this.#lastAt, this.#lastCpuSeconds, this.#peakBytes] = [now, cpuSeconds, 0];
    if (this.#samples.length >= MAX_SAMPLES) {
      this.#samples = mergePairs(this.#samples);
      this.#intervalMs *= 2;
    }
    try {
      writeFileSync(`${this.#file}.new`, JSON.stringify(this.#samples));
      renameSync(`${this.#file}.new`, this.#file);
    } catch {
      // A plot is no reason to fail a job. The next sample writes them all again.
    }
  }
}

export function mergePairs(samples: readonly UsageSample[]): UsageSample[] {
  return samples.flatMap(([at, cpus, bytes], index): UsageSample[] => {
    if (index % 2 === 0) return [];
    const [, earlierCpus, earlierBytes] = samples[index - 1];
    return [[at, (cpus + earlierCpus) / 2, Math.max(bytes, earlierBytes)]];
  });
}
