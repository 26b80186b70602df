import { readFileSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { dirname, join } from "node:path";

function readWords(path: string): string[] {
  try {
    return readFileSync(path, "utf8").trim().split(/\s+/);
  } catch {
    return [];
  }
}

/** The CPUs' worth of time that cgroups allow, which `availableParallelism` ignores before Node 22. */
export function cpuQuota(root = "/"): number {
  const mount = join(root, "sys/fs/cgroup");
  const limits = [["quota", "period"].flatMap((part) => readWords(join(mount, `cpu/cpu.cfs_${part}_us`)))];
  const own = readWords(join(root, "proc/self/cgroup")).find((line) => line.startsWith("0::"));
  for (let group = own?.slice(3) ?? "/"; ; group = dirname(group)) {
    limits.push(readWords(join(mount, group, "cpu.max")));
    if (group === dirname(group)) break;
  }
  // "max", -1 and a missing file all mean no limit.
  return Math.min(
    ...limits.map(([quota, period]) => Number(quota) / Number(period)).filter((cpus) => cpus > 0),
  );
}

export function availableCpus(): number {
  return Math.max(1, Math.min(availableParallelism(), Math.round(cpuQuota())));
}

export function availableMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}
