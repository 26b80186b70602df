import { setMaxListeners } from "node:events";
import { mkdirSync } from "node:fs";
import { messageOf } from "@pollen-ml/core";
import { isTerminal } from "../api.js";
import { failure, type Outcome } from "../executors/executor.js";
import type { Executors } from "../executors/executors.js";
import { LogReader } from "../logs/reader.js";
import { checkRoom, jobFolder, outputFolder } from "../store/folders.js";
import type { JobStore } from "../store/job-store.js";
import { processes } from "../supervisor/process-table.js";
import { runAt } from "../timers.js";
import { addEvent, type Job, type Run } from "./job.js";
import { retryDelayMs } from "./policy.js";
import { byTurn, JobQueue } from "./queue.js";
import { ResourcePool } from "./resource-pool.js";
import { failed, judge, STOPPED, type Verdict } from "./verdict.js";

export const NOT_STARTED = "Job has not started yet.";
const FULL_DISK_POLL_MS = 1000;

export interface SchedulerOptions {
  readonly dataDirectory: string;
  readonly store: JobStore;
  readonly executors: Executors;
  readonly maxRunning: number;
  readonly variables?: Readonly<Record<string, string>>;
  webhooksOf(job: Job): string[];
  onEnded(job: Job): void;
}

/** Moves jobs from the queue through their attempts to their end. */
export class Scheduler {
  readonly pool: ResourcePool;
  readonly #options: SchedulerOptions;
  readonly #queue: JobQueue;
  readonly #boot = processes.bootId();
  readonly #running = new Map<Job, { stop: AbortController; done: Promise<void> }>();
  readonly #cancelRetry = new Map<Job, () => void>();
  readonly #closing = new AbortController();
  /** Set while the disk is too full to start a job. */
  #stall: { readonly cause: string; readonly timer: NodeJS.Timeout } | undefined;

  constructor(options: SchedulerOptions) {
    this.#options = options;
    this.pool = new ResourcePool(options.executors.current.capacity);
    this.#queue = new JobQueue(this.pool);
    setMaxListeners(0, this.#closing.signal);
  }

  submit(job: Job): void {
    const reason = this.pool.neverFits(job.spec.reserves);
    if (reason)
      this.#end(job, failed("JOB_SUPERVISOR_ACTOR_UNSCHEDULABLE", `Job can never start: ${reason}.`));
    else this.admit([job]);
  }

  /** Takes jobs that were accepted before. One that a restart left too little for waits outside the queue. */
  admit(jobs: readonly Job[]): void {
    // In order, each goes to the end of its lane and moves no other.
    for (const job of jobs.toSorted(byTurn)) {
      if (job.run) {
        addEvent(job, "Picked up again after a restart");
        this.#follow(job, job.run, true);
      } else if (job.retryAt) this.#retryLater(job, job.retryAt);
      else if (!this.pool.neverFits(job.spec.reserves)) this.#queue.add(job);
    }
    this.#dispatch();
  }

  /** Returns false if the job had ended. */
  stop(job: Job, reason: "user" | "timeout" = "user"): boolean {
    if (isTerminal(job.status)) return false;
    if (!job.run) {
      this.#queue.remove(job);
      this.#cancelRetry.get(job)?.();
      this.#cancelRetry.delete(job);
      this.#end(job, STOPPED);
      this.#dispatch();
    } else if (job.run.stopReason !== "user") {
      job.run.stopReason = reason;
      addEvent(job, reason === "user" ? "Stop requested" : "Time is up");
      this.#options.store.save(job);
      this.#running.get(job)?.stop.abort();
    }
    return true;
  }

  /** The job's message, with the reason when it is in the queue. */
  messageOf(job: Job): string {
    if (job.status !== "PENDING" || job.run || job.retryAt) return job.message;
    return `${NOT_STARTED} It is waiting for ${this.#awaitedBy(job)}.`;
  }

  /** Lets go of running jobs, which carry on. */
  async close(): Promise<void> {
    this.#closing.abort();
    clearTimeout(this.#stall?.timer);
    for (const cancel of this.#cancelRetry.values()) cancel();
    await Promise.all(Array.from(this.#running.values(), ({ done }) => done));
  }

  #awaitedBy(job: Job): string {
    const lack = this.pool.neverFits(job.spec.reserves);
    if (lack) return `a restart of the node with more resources: ${lack}`;
    if (this.#stall) return `room on the disk: ${this.#stall.cause}`;
    return (
      this.#queue.waitsFor(job).join(" and ") || `one of ${this.#options.maxRunning} running jobs to end`
    );
  }

  #retryLater(job: Job, time: number): void {
    if (this.#closing.signal.aborted) return;
    const retry = () => {
      this.#cancelRetry.delete(job);
      job.retryAt = undefined;
      this.admit([job]);
    };
    this.#cancelRetry.set(job, runAt(time, retry));
  }

  /** Every change of the queue or the pool ends here. */
  #dispatch(): void {
    clearTimeout(this.#stall?.timer);
    this.#stall = undefined;
    while (!this.#closing.signal.aborted && this.#running.size < this.#options.maxRunning) {
      const job = this.#queue.next();
      if (!job) return;
      let run: Run;
      try {
        run = this.#recordRun(job);
      } catch (error) {
        // Failing the job instead would fail the whole queue, one job after the other.
        const timer = setTimeout(() => this.#dispatch(), FULL_DISK_POLL_MS);
        this.#stall = { cause: messageOf(error), timer };
        return;
      }
      this.#queue.remove(job);
      this.#follow(job, run, false);
    }
  }

  /** An attempt that is not on record could be started a second time after a restart. */
  #recordRun(job: Job): Run {
    const { executors, store, dataDirectory } = this.#options;
    checkRoom(dataDirectory);
    job.run = {
      executor: executors.current.name,
      boot: this.#boot,
      gpus: this.pool.pickGpus(job.spec.reserves),
      logOffset: job.attempts > 0 ? this.#log(job).extent().end : 0,
    };
    job.attempts++;
    job.message = NOT_STARTED;
    const problem = store.save(job);
    if (!problem) return job.run;
    job.run = undefined;
    job.attempts--;
    throw new Error(problem);
  }

  #follow(job: Job, run: Run, resumed: boolean): void {
    const stop = new AbortController();
    if (run.stopReason) stop.abort();
    const needs = run.executor === this.#options.executors.current.name ? job.spec.reserves : {};
    const gpus = needs.GPU ? run.gpus : [];
    this.pool.change(1, needs, gpus);
    const done = this.#attempt(job, run, resumed, stop.signal).then(async (outcome) => {
      if (!outcome) return;
      const verdict = await judge(job, outcome, this.#log(job));
      this.#running.delete(job);
      this.pool.change(-1, needs, gpus);
      this.#settle(job, run, verdict, outcome.at);
      this.#dispatch();
    });
    this.#running.set(job, { stop, done });
  }

  /** Gives nothing when the scheduler closed first. */
  async #attempt(job: Job, run: Run, resumed: boolean, stop: AbortSignal): Promise<Outcome | undefined> {
    const { store, dataDirectory } = this.#options;
    const { timeoutSeconds } = job.spec.policy;
    const detach = this.#closing.signal;
    let cancelTimeout: (() => void) | undefined;
    try {
      const folder = jobFolder(dataDirectory, job.key);
      if (!resumed) await store.flush();
      mkdirSync(outputFolder(folder), { recursive: true, mode: 0o700 });
      const variables = {
        ...this.#options.variables,
        POLLEN_JOB_ID: job.id,
        POLLEN_JOB_ATTEMPT: `${job.attempts}`,
      };
      return await this.#options.executors.named(run.executor).run({
        job,
        run,
        folder,
        resumed,
        variables,
        stop,
        detach,
        onProgress: (message) => {
          job.message = message;
        },
        onStarted: (at) => {
          if (!run.startedAt) this.#markStarted(job, run, at);
          if (timeoutSeconds)
            cancelTimeout ??= runAt((run.startedAt ?? at) + timeoutSeconds * 1000, () =>
              this.stop(job, "timeout"),
            );
        },
      });
    } catch (error) {
      if (detach.aborted) return undefined;
      return failure("JOB_SUPERVISOR_ACTOR_UNKNOWN_FAILURE", `Job could not be run: ${messageOf(error)}`);
    } finally {
      cancelTimeout?.();
    }
  }

  #markStarted(job: Job, run: Run, at: number): void {
    run.startedAt = at;
    job.startedAt = at;
    job.status = "RUNNING";
    job.message = "Job is currently running.";
    const attempt = job.attempts > 1 ? `Attempt ${job.attempts} started` : "Started";
    addEvent(job, run.gpus.length > 0 ? `${attempt} on GPU ${run.gpus.join(", ")}` : attempt, at);
    this.#options.store.save(job);
  }

  #settle(job: Job, run: Run, verdict: Verdict, at: number): void {
    const mayRetry = verdict.status === "FAILED" && run.stopReason !== "user";
    const delay = mayRetry ? retryDelayMs(job.spec.policy, job.attempts, verdict.exitCode) : undefined;
    if (delay === undefined) {
      this.#end(job, verdict, at);
      return;
    }
    job.status = "FAILED";
    addEvent(job, verdict.summary, at);
    job.run = undefined;
    job.status = "PENDING";
    job.retryAt = at + delay;
    job.message = `Attempt ${job.attempts} failed and will be retried after ${delay / 1000} s. ${verdict.message}`;
    addEvent(job, `Retry in ${delay / 1000} s`, at);
    this.#options.store.save(job);
    this.#retryLater(job, job.retryAt);
  }

  #end(job: Job, { summary, ...result }: Verdict, at = Date.now()): void {
    Object.assign(job, result);
    job.run = undefined;
    job.retryAt = undefined;
    job.endedAt = at;
    job.unnotified = this.#options.webhooksOf(job);
    addEvent(job, summary, at);
    this.#options.store.save(job);
    this.#options.onEnded(job);
  }

  #log(job: Job): LogReader {
    return new LogReader(jobFolder(this.#options.dataDirectory, job.key));
  }
}
