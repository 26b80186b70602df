import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

/** Process ids are reused, so the start time is part of a process's identity. */
export interface ProcessIdentity {
  readonly pid: number;
  readonly started: string;
}

export interface ProcessInfo extends ProcessIdentity {
  readonly parent: number;
  readonly group: number;
  readonly cpuSeconds: number;
}

/** The living processes of this machine. */
export interface ProcessTable {
  all(): ProcessInfo[];
  find(pid: number): ProcessInfo | undefined;
  residentBytes(pid: number): number;
  hasVariable(pid: number, assignment: string): boolean;
  /** Differs after each start of the machine, and not after a change of its clock. */
  bootId(): string;
}

const CLOCK_TICKS_PER_SECOND = 100;

/** Empty when the process has gone or is another user's. */
function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

const procTable: ProcessTable = {
  all: () => readdirSync("/proc").flatMap((name) => (Number(name) && procTable.find(Number(name))) || []),
  find(pid) {
    const stat = readProc(pid, "stat");
    // The name in parentheses may hold anything. The fields after it are in proc_pid_stat(5).
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (stat === "" || fields[0] === "Z") return undefined;
    const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
    const [parent, group] = [Number(fields[1]), Number(fields[2])];
    return { pid, parent, group, started: fields[19], cpuSeconds: ticks / CLOCK_TICKS_PER_SECOND };
  },
  residentBytes: (pid) => 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(readProc(pid, "status"))?.[1] ?? 0),
  hasVariable: (pid, assignment) => readProc(pid, "environ").split("\0").includes(assignment),
  bootId: () => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim(),
};

function ps(...args: string[]): string {
  const { stdout, error } = spawnSync("ps", args, { encoding: "utf8", env: { ...process.env, LC_ALL: "C" } });
  if (error) throw error;
  return stdout.trim();
}

function listWithPs(...selection: string[]): ProcessInfo[] {
  const columns = ["pid", "ppid", "pgid", "state", "time", "lstart"].flatMap((name) => ["-o", `${name}=`]);
  return ps(...selection, ...columns)
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , , state]) => state && !state.startsWith("Z"))
    .map(([pid, parent, group, , time, ...started]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      started: started.join(" "),
      cpuSeconds: time.split(":").reduce((seconds, part) => seconds * 60 + Number.parseFloat(part), 0),
    }));
}

/** For systems without /proc, such as macOS. */
export const psTable: ProcessTable = {
  all: () => listWithPs("-A"),
  find: (pid) => listWithPs("-p", `${pid}`)[0],
  residentBytes: (pid) => 1024 * Number(ps("-p", `${pid}`, "-o", "rss=")),
  hasVariable: () => false,
  bootId: () => psTable.find(1)?.started ?? "",
};

export const processes = process.platform === "linux" ? procTable : psTable;

export function identify(pid: number): ProcessIdentity {
  return { pid, started: processes.find(pid)?.started ?? "" };
}

export function isAlive({ pid, started }: ProcessIdentity): boolean {
  return processes.find(pid)?.started === started;
}
