import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "@pollen-ml/core";
import type { LocalOptions } from "../../jobs/options.js";
import type { Capacity } from "../../jobs/resource-pool.js";
import { createMask, secretsOf } from "../../jobs/secrets.js";
import { readJson } from "../../store/folders.js";
import { isAlive, processes } from "../../supervisor/process-table.js";
import { ProcessTree } from "../../supervisor/process-tree.js";
import { type AttemptState, type Launch, stopFile } from "../../supervisor/protocol.js";
import { Bell, runAt } from "../../timers.js";
import {
  type Attempt,
  type Executor,
  type ExecutorContext,
  failure,
  type Outcome,
  stopped,
} from "../executor.js";
import { BuildCache } from "./build-cache.js";
import { machineCapacity } from "./machine.js";
import { type SetupTools, setUp } from "./runtime-env.js";
import { SupervisorLink } from "./supervisor-link.js";

export const LOCAL = "local";

const DEFAULT_SETUP_TIMEOUT_SECONDS = 600;
/** A supervisor from before a restart sends no reports, so its state files are polled. */
const POLL_MS = 200;

/** Runs jobs as processes of this machine, under a supervisor that outlives the node. */
export class LocalExecutor implements Executor {
  readonly name = LOCAL;
  readonly capacity: Capacity;
  readonly #context: ExecutorContext;
  readonly #tools: SetupTools;
  readonly #supervisor = new SupervisorLink();

  constructor(context: ExecutorContext, options: LocalOptions = {}) {
    this.#context = context;
    this.capacity = machineCapacity(options);
    const cache = new BuildCache(context.dataDirectory);
    this.#tools = { packages: context.packages, cache, python: options.python ?? "python3" };
  }

  async run(attempt: Attempt): Promise<Outcome> {
    const { job, run, folder } = attempt;
    const stateFile = join(folder, `attempt-${job.attempts}.json`);
    if (attempt.resumed) {
      // Process ids mean nothing after a boot, and a power cut may have lost the file.
      if (run.boot !== processes.bootId()) {
        const outcome = readJson<AttemptState>(stateFile)?.outcome;
        return outcome ?? failure("JOB_SUPERVISOR_ACTOR_DIED", "Job was lost when the machine restarted.");
      }
      if (run.startedAt || existsSync(stateFile)) return this.#watch(attempt, stateFile);
    }
    if (Object.keys(job.spec.labelSelector).length > 0) {
      const message = "Job can never start: entrypoint_label_selector needs a Ray cluster.";
      return failure("JOB_SUPERVISOR_ACTOR_UNSCHEDULABLE", message);
    }
    let place: Pick<Launch, "cwd" | "env">;
    try {
      place = await this.#setUp(attempt);
    } catch (error) {
      attempt.detach.throwIfAborted();
      if (!attempt.stop.aborted) {
        return failure("RUNTIME_ENV_SETUP_FAILURE", `runtime_env setup failed: ${messageOf(error)}`);
      }
      // The supervisor of an earlier node may be about to take the attempt.
      if (attempt.resumed) requestStop(stateFile);
      return stopped();
    }
    return this.#watch(attempt, stateFile, {
      ...place,
      stateFile,
      folder,
      command: job.spec.entrypoint,
      banner: `Running entrypoint for job ${job.id}: ${createMask(job.spec)(job.spec.entrypoint)}\n`,
      secrets: secretsOf(job.spec, place.env),
      separateStderr: !!job.spec.policy.separateStderr,
      logLimits: this.#context.logLimits,
    });
  }

  close(): void {
    this.#supervisor.close();
  }

  async #setUp(attempt: Attempt): Promise<Pick<Launch, "cwd" | "env">> {
    const seconds =
      attempt.job.spec.runtimeEnv.config?.setup_timeout_seconds ?? DEFAULT_SETUP_TIMEOUT_SECONDS;
    const giveUp = new AbortController();
    const timeOut = () => giveUp.abort(new Error(`it took over ${seconds} s (config.setup_timeout_seconds)`));
    const cancelTimeout = seconds > 0 ? runAt(Date.now() + 1000 * seconds, timeOut) : undefined;
    const leave = () => giveUp.abort();
    for (const signal of [attempt.stop, attempt.detach]) signal.addEventListener("abort", leave);
    try {
      for (const signal of [attempt.stop, attempt.detach]) signal.throwIfAborted();
      attempt.onProgress("Job has not started yet. Its runtime environment is being set up.");
      return await setUp(attempt, this.#tools, giveUp.signal);
    } finally {
      cancelTimeout?.();
      attempt.detach.removeEventListener("abort", leave);
    }
  }

  async #watch(attempt: Attempt, stateFile: string, launch?: Launch): Promise<Outcome> {
    attempt.detach.throwIfAborted();
    const bell = new Bell();
    let state: AttemptState | undefined;
    let lost: string | undefined;
    /** Our own supervisor has the attempt and reports every change. */
    let reported = false;
    attempt.stop.addEventListener("abort", bell.ring);
    const stopListening =
      launch &&
      this.#supervisor.launch(launch, {
        onReport(report) {
          state = report;
          reported = !!report;
          bell.ring();
        },
        onLost(reason) {
          lost = reason;
          reported = false;
          bell.ring();
        },
      });
    try {
      for (;;) {
        if (attempt.stop.aborted) requestStop(stateFile);
        // The order matters: a supervisor may write the outcome and end between the two steps.
        const orphaned =
          !reported && (state ? !isAlive(state.supervisor) : (!launch || !!lost) && !readJson(stateFile));
        if (!reported && !state?.outcome) state = readJson(stateFile) ?? state;
        if (state?.leader) attempt.onStarted(state.startedAt as number);
        if (state?.outcome) return state.outcome;
        if (orphaned) {
          if (state) await new ProcessTree(state.leader, state.marker).end("SIGKILL", 0);
          return failure(
            "JOB_SUPERVISOR_ACTOR_DIED",
            `Job was ended because its supervisor died${lost ? `: ${lost}` : ""}.`,
          );
        }
        await bell.wait(POLL_MS, attempt.detach);
      }
    } finally {
      stopListening?.();
    }
  }
}

function requestStop(stateFile: string): void {
  try {
    writeFileSync(stopFile(stateFile), "");
  } catch {
    // A full disk may refuse even an empty file. The caller asks again.
  }
}
