import type { JobEvent, JobStatus, Resources, RuntimeEnv } from "../api.js";
import type { JobPolicy } from "../policy-keys.js";

/** What was submitted, secrets included. */
export interface JobSpec {
  readonly entrypoint: string;
  readonly runtimeEnv: RuntimeEnv;
  readonly metadata: Record<string, string>;
  readonly reserves: Resources;
  readonly labelSelector: Record<string, string>;
  readonly policy: JobPolicy;
}

/** The attempt in progress. It is stored before anything starts, so that a restart finds it. */
export interface Run {
  readonly executor: string;
  /** Which start of the node's machine it was launched in. */
  readonly boot: string;
  /** The value of `CUDA_VISIBLE_DEVICES`, as a list. */
  readonly gpus: readonly string[];
  /** Where this attempt's output starts in the log. */
  readonly logOffset: number;
  startedAt?: number;
  stopReason?: "user" | "timeout";
}

export interface Job {
  readonly sequence: number;
  /** Chosen by the user, so never part of a path. */
  readonly id: string;
  /** Random. Names the job's folder and its runs on a cluster. */
  readonly key: string;
  readonly spec: JobSpec;
  readonly submittedAt: number;
  readonly events: JobEvent[];
  status: JobStatus;
  message: string;
  attempts: number;
  run?: Run;
  retryAt?: number;
  /** Of the last attempt that ran. */
  startedAt?: number;
  endedAt?: number;
  exitCode?: number;
  errorType?: string;
  /** Webhooks that have yet to hear of the job's end. */
  unnotified?: string[];
}

export function addEvent(job: Job, text: string, at = Date.now()): void {
  job.events.push({ at, status: job.status, text });
}

export const specBytes = (spec: JobSpec) => Buffer.byteLength(JSON.stringify(spec));
