import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const KILL_AFTER_MS = 10_000;

/** A server in its own process group, so that stopping it also ends what it started. */
export class Service {
  readonly process: ChildProcess;
  /** Standard output and error so far. */
  output = "";
  readonly #exit: Promise<unknown>;

  constructor(command: string, args: string[], options: SpawnOptions = {}) {
    this.process = spawn(command, args, { ...options, detached: true });
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream?.setEncoding("utf8").on("data", (text) => {
        this.output += text;
      });
    }
    const killOnExit = () => this.signal("SIGKILL");
    process.once("exit", killOnExit);
    this.#exit = once(this.process, "exit").finally(() => process.off("exit", killOnExit));
  }

  get running(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  async waitForOutput(pattern: RegExp, timeoutMs = 120_000): Promise<RegExpMatchArray> {
    const deadline = Date.now() + timeoutMs;
    for (;;) {
      const match = this.output.match(pattern);
      if (match) return match;
      if (!this.running || Date.now() > deadline) throw new Error(`no ${pattern} in:\n${this.output}`);
      await sleep(5);
    }
  }

  signal(name: NodeJS.Signals): void {
    try {
      process.kill(-(this.process.pid as number), name);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
    }
  }

  async stop(name: NodeJS.Signals = "SIGTERM"): Promise<void> {
    this.signal(name);
    await Promise.race([this.#exit, sleep(KILL_AFTER_MS, undefined, { ref: false })]);
    this.signal("SIGKILL");
    await this.#exit;
  }
}

// Each running service listens for the exit, and a swarm has more than ten.
process.setMaxListeners(0);

// Without this, an interrupt would skip the exit handlers and leave the groups running.
for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => process.exit(1));
