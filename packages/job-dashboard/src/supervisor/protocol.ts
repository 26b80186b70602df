import type { Outcome } from "../executors/executor.js";
import type { LogLimits } from "../logs/segments.js";
import type { ProcessIdentity } from "./process-table.js";

// The supervisor is one small process that is the parent of all local jobs and writes their logs.
// It outlives the node, so everything that the node needs to know is also in each attempt's state file.

/** From the node. Sending one twice is harmless: only the first creates the state file. */
export interface Launch {
  readonly stateFile: string;
  readonly folder: string;
  readonly command: string;
  readonly cwd: string;
  readonly env: Record<string, string | undefined>;
  /** The first line of the attempt's log. */
  readonly banner: string;
  readonly secrets: readonly string[];
  readonly separateStderr: boolean;
  readonly logLimits: LogLimits;
}

export const STATE_FORMAT = 1;

export interface AttemptState {
  readonly format: typeof STATE_FORMAT;
  readonly supervisor: ProcessIdentity;
  /** The value of `MARKER_VARIABLE`. */
  readonly marker: string;
  /** The job's shell, which leads a session of its own. */
  leader?: ProcessIdentity;
  startedAt?: number;
  outcome?: Outcome;
}

/** To the node: the state has changed. It has none if another supervisor had the attempt. */
export interface Report {
  readonly stateFile: string;
  readonly state?: AttemptState;
}

/** Inherited by everything that a job starts, so that a process which left the tree is still found. */
export const MARKER_VARIABLE = "POLLEN_RUN";

/** The node creates this file to stop an attempt. */
export const stopFile = (stateFile: string) => `${stateFile}.stop`;
