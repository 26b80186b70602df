import { type ChildProcess, fork } from "node:child_process";
import { createRequire } from "node:module";
import { messageOf } from "@pollen-ml/core";
import type { AttemptState, Launch, Report } from "../../supervisor/protocol.js";

/** An idle node gives the supervisor's memory back. Starting it again takes some 40 ms. */
const IDLE_MS = 60_000;

export interface Listener {
  onReport(state: AttemptState | undefined): void;
  onLost(reason: string): void;
}

/** The node's line to its supervisor process, which is started on demand. */
export class SupervisorLink {
  readonly #listeners = new Map<string, Listener>();
  #process: ChildProcess | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  /** Returns the function that stops listening. */
  launch(launch: Launch, listener: Listener): () => void {
    clearTimeout(this.#idleTimer);
    this.#process ??= this.#start();
    this.#listeners.set(launch.stateFile, listener);
    this.#process.send?.(launch);
    return () => {
      this.#listeners.delete(launch.stateFile);
      if (this.#listeners.size > 0) return;
      clearTimeout(this.#idleTimer);
      this.#idleTimer = setTimeout(() => this.close(), IDLE_MS).unref();
    };
  }

  close(): void {
    clearTimeout(this.#idleTimer);
    if (this.#process?.connected) this.#process.disconnect();
    this.#process = undefined;
  }

  #start(): ChildProcess {
    const child = fork(createRequire(import.meta.url).resolve("#supervisor"), {
      cwd: "/",
      env: { PATH: process.env.PATH },
      execArgv: [],
      detached: true,
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    const lose = (reason: string) => {
      if (this.#process !== child) return;
      this.#process = undefined;
      for (const listener of this.#listeners.values()) listener.onLost(reason);
    };
    child.on("message", ({ stateFile, state }: Report) => this.#listeners.get(stateFile)?.onReport(state));
    child.on("error", (error) => lose(messageOf(error)));
    child.on("exit", (code, signal) => lose(`it ended with ${signal ?? `code ${code}`}`));
    child.unref();
    child.channel?.unref();
    return child;
  }
}
