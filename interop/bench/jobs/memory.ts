import { readdirSync, readFileSync } from "node:fs";

function read(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

export function childrenOf(pid: number): number[] {
  const lists = readdirSync(`/proc/${pid}/task`).map((task) => read(`/proc/${pid}/task/${task}/children`));
  return (lists.join(" ").match(/\d+/g) ?? []).map(Number);
}

const megabytes = (text: string, field: string) =>
  (1024 * Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(text)?.[1] ?? 0)) / 1e6;

/** The proportional set size of a process and its descendants, which counts a shared page once. */
export function treeMegabytes(pid: number): number {
  const own = megabytes(read(`/proc/${pid}/smaps_rollup`), "Pss");
  return childrenOf(pid).reduce((sum, child) => sum + treeMegabytes(child), own);
}

export const residentMegabytes = (pid: number) => megabytes(read(`/proc/${pid}/status`), "VmRSS");
