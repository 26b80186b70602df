import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, linkSync, rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { messageOf } from "@pollen-ml/core";
import { failure, logFailure, type Outcome, stopped } from "../executors/executor.js";
import { Bell } from "../timers.js";
import { Capture } from "./capture.js";
import { identify } from "./process-table.js";
import { ProcessTree, sendSignal } from "./process-tree.js";
import { type AttemptState, type Launch, MARKER_VARIABLE, STATE_FORMAT, stopFile } from "./protocol.js";
import { UsageRecorder } from "./usage.js";

/** The state file has this size from the start, so that a full disk cannot keep the outcome out of it. */
const STATE_FILE_BYTES = 4096;
const POLL_MS = 50;
/** How long background processes may go on writing after the shell has exited. */
const LINGER_MS = 1000;
const DEFAULT_STOP_WAIT_SECONDS = 3;

const supervisor = identify(process.pid);
export const recorders = new Set<UsageRecorder>();

const encode = (state: AttemptState) => JSON.stringify(state).padEnd(STATE_FILE_BYTES);

/** Runs one attempt, unless some supervisor has taken it before. */
export async function supervise(launch: Launch, report: (state?: AttemptState) => void): Promise<void> {
  const state: AttemptState = { format: STATE_FORMAT, supervisor, marker: randomUUID() };
  const publish = () => {
    try {
      writeFileSync(launch.stateFile, encode(state), { flag: "r+" });
    } catch {
      // The report still tells a running node.
    }
    report(state);
  };
  const capture = new Capture(launch);
  try {
    if (!claim(launch.stateFile, state)) return report();
    state.outcome = existsSync(stopFile(launch.stateFile))
      ? stopped()
      : await run(launch, state, capture, publish);
  } catch (error) {
    state.outcome = failure("JOB_ENTRYPOINT_COMMAND_START_ERROR", `Job could not start: ${messageOf(error)}`);
  }
  capture.close();
  if (capture.error) state.outcome = logFailure(capture.error);
  publish();
}

/** A link appears whole or not at all, and fails if the name is taken. */
function claim(stateFile: string, state: AttemptState): boolean {
  const draft = `${stateFile}.${process.pid}`;
  try {
    writeFileSync(draft, encode(state), { mode: 0o600 });
    linkSync(draft, stateFile);
    return true;
  } catch (error) {
    if (existsSync(stateFile)) return false;
    throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

async function run(
  launch: Launch,
  state: AttemptState,
  capture: Capture,
  publish: () => void,
): Promise<Outcome> {
  const { command, cwd, env } = launch;
  state.startedAt = Date.now();
  const shell = capture.connect((stdout, stderr) =>
    spawn("/bin/sh", ["-c", command], {
      cwd,
      env: { ...env, [MARKER_VARIABLE]: state.marker },
      detached: true,
      stdio: ["ignore", stdout, stderr],
    }),
  );
  const bell = new Bell();
  let exit: Outcome | undefined;
  shell.once("exit", (code, signal) => {
    // As a shell reports it, so that the code is the same whether or not the shell replaced itself.
    exit = {
      kind: "exited",
      code: code ?? 128 + constants.signals[signal as NodeJS.Signals],
      at: Date.now(),
    };
    bell.ring();
  });
  await once(shell, "spawn");
  state.leader = identify(shell.pid as number);
  publish();

  const tree = new ProcessTree(state.leader, state.marker);
  const recorder = new UsageRecorder(launch.folder, tree);
  recorders.add(recorder);
  try {
    while (!exit && !capture.error && !existsSync(stopFile(launch.stateFile))) await bell.wait(POLL_MS);
    if (!exit) {
      const seconds = Number.parseFloat(env.RAY_JOB_STOP_WAIT_TIME_S ?? "");
      const graceMs = 1000 * (seconds >= 0 ? seconds : DEFAULT_STOP_WAIT_SECONDS);
      await tree.end(env.RAY_JOB_STOP_SIGNAL === "SIGINT" ? "SIGINT" : "SIGTERM", graceMs);
      return stopped();
    }
    const drained = new Bell();
    void capture.ended.then(drained.ring);
    await drained.wait(LINGER_MS);
    sendSignal(-state.leader.pid, "SIGKILL");
    return exit;
  } finally {
    recorders.delete(recorder);
  }
}
