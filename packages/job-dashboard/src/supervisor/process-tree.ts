import { setTimeout as sleep } from "node:timers/promises";
import { type ProcessIdentity, type ProcessInfo, processes } from "./process-table.js";
import { MARKER_VARIABLE } from "./protocol.js";

const POLL_MS = 25;
/** A process that is stuck in the kernel cannot be ended, and must not hold its job up for ever. */
const KILL_WAIT_MS = 5000;

/** The processes of one attempt. */
export class ProcessTree {
  readonly #leader: ProcessIdentity | undefined;
  readonly #assignment: string;
  /** Members that were seen before, by id, with their start. They stay members when their parent ends. */
  #known = new Map<number, string>();

  constructor(leader: ProcessIdentity | undefined, marker: string) {
    this.#leader = leader;
    this.#assignment = `${MARKER_VARIABLE}=${marker}`;
  }

  /** The leader's group and all descendants. A `thorough` look also finds daemons, by their environment. */
  members(table: readonly ProcessInfo[], thorough = false): ProcessInfo[] {
    const leader = this.#leader;
    const isReused = table.some(({ pid, started }) => pid === leader?.pid && started !== leader.started);
    const members = new Set(
      table.filter(
        ({ pid, group, started }) =>
          (group === leader?.pid && !isReused) ||
          this.#known.get(pid) === started ||
          (thorough && processes.hasVariable(pid, this.#assignment)),
      ),
    );
    for (const { pid } of members) for (const other of table) if (other.parent === pid) members.add(other);
    this.#known = new Map(Array.from(members, ({ pid, started }) => [pid, started]));
    return [...members];
  }

  /** Sends `signal`, waits up to `graceMs` for every member to end, and kills the rest. */
  async end(signal: NodeJS.Signals, graceMs: number): Promise<void> {
    const killAt = Date.now() + graceMs;
    let members = this.members(processes.all(), true);
    for (const { pid } of members) sendSignal(pid, signal);
    while (members.length > 0 && Date.now() < killAt + KILL_WAIT_MS) {
      await sleep(POLL_MS);
      const overdue = Date.now() >= killAt;
      const table = processes.all();
      members = this.members(table, overdue);
      if (members.length === 0) members = this.members(table, true);
      if (overdue) for (const { pid } of members) sendSignal(pid, "SIGKILL");
    }
  }
}

/** A negative id is a process group. The target may have ended, or may have changed its user. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (!["ESRCH", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
  }
}
