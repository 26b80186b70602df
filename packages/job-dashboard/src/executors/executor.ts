import { messageOf } from "@pollen-ml/core";
import type { Job, Run } from "../jobs/job.js";
import type { Capacity } from "../jobs/resource-pool.js";
import type { LogLimits } from "../logs/segments.js";
import type { PackageStore } from "../packages/package-store.js";

export type ErrorType =
  | "RUNTIME_ENV_SETUP_FAILURE"
  | "JOB_ENTRYPOINT_COMMAND_ERROR"
  | "JOB_ENTRYPOINT_COMMAND_START_ERROR"
  | "JOB_SUPERVISOR_ACTOR_START_FAILURE"
  | "JOB_SUPERVISOR_ACTOR_UNSCHEDULABLE"
  | "JOB_SUPERVISOR_ACTOR_UNKNOWN_FAILURE"
  | "JOB_SUPERVISOR_ACTOR_DIED";

export type Outcome = { readonly at: number } & (
  | { readonly kind: "exited"; readonly code: number }
  | { readonly kind: "stopped" }
  | { readonly kind: "failed"; readonly errorType: ErrorType; readonly message: string }
);

export function failure(errorType: ErrorType, message: string): Outcome {
  return { kind: "failed", errorType, message, at: Date.now() };
}

export function logFailure(error: unknown): Outcome {
  const message = `Job was ended because its log could not be written: ${messageOf(error)}`;
  return failure("JOB_SUPERVISOR_ACTOR_UNKNOWN_FAILURE", message);
}

export function stopped(): Outcome {
  return { kind: "stopped", at: Date.now() };
}

/** One try at running a job. */
export interface Attempt {
  readonly job: Readonly<Job>;
  readonly run: Readonly<Run>;
  /** The job's folder, which exists. */
  readonly folder: string;
  /** An earlier process of the node may have started this attempt already. */
  readonly resumed: boolean;
  /** Variables that tell the job about itself and its node. */
  readonly variables: Readonly<Record<string, string>>;
  /** Asks for the job to end. */
  readonly stop: AbortSignal;
  /** Asks the executor to let go and reject, leaving the job running. */
  readonly detach: AbortSignal;
  onProgress(message: string): void;
  onStarted(at: number): void;
}

/** Where jobs run. The queue, retries, timeouts and history are the same above every executor. */
export interface Executor {
  /** Stored with each attempt, so that a restart goes back to the same place. */
  readonly name: string;
  /** Absent when the executor places reservations itself. */
  readonly capacity?: Capacity;
  /** Starts the attempt unless that has happened before, and follows it to its end. */
  run(attempt: Attempt): Promise<Outcome>;
  close(): void;
}

export interface ExecutorContext {
  readonly dataDirectory: string;
  readonly packages: PackageStore;
  readonly logLimits: LogLimits;
  /** Tells this server from a cluster that it forwards to. */
  readonly sessionName: string;
}
