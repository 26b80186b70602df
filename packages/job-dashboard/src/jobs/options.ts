import type { Resources } from "../api.js";

export interface Retention {
  /** Delete jobs this long after their end, and uploads and environments this long after their last use. */
  readonly maxAgeDays?: number;
  /** Keep only this many finished jobs. */
  readonly maxJobs?: number;
}

export interface LocalOptions {
  /** What jobs may reserve. By default the machine's cores, memory and NVIDIA GPUs. */
  readonly cpus?: number;
  readonly memoryBytes?: number;
  readonly gpus?: readonly string[];
  readonly resources?: Resources;
  /** The interpreter that `pip` environments extend. `python3` by default. */
  readonly python?: string;
}

export interface RayOptions {
  /** The URL of a cluster's dashboard, or `auto` for a cluster on this machine. */
  readonly address: string;
  /** By default the token that Ray's own client would use. */
  readonly token?: string;
}

export interface JobManagerOptions {
  /** Holds the database, logs, outputs, uploads and environments. */
  readonly dataDirectory: string;
  readonly local?: LocalOptions;
  /** Run jobs on a Ray cluster instead of this machine. */
  readonly ray?: RayOptions;
  /** Jobs that run at once, whatever they reserve. By default four per core, and at least 32. */
  readonly maxRunning?: number;
  /** Jobs that may wait. 100,000 by default. */
  readonly maxPending?: number;
  /** The JSON of all unfinished jobs, which are held in memory. 256 MiB by default. */
  readonly maxPendingBytes?: number;
  /** The most that is kept of one job's log; the oldest part goes first. 256 MiB by default. */
  readonly maxLogBytes?: number;
  /** 1 GiB by default. */
  readonly maxPackageBytes?: number;
  /** By default nothing is deleted. */
  readonly retention?: Retention;
  /** Gets a POST with the details of every job that ends. */
  readonly webhook?: string;
  /** Lets a job name a webhook of its own. */
  readonly allowJobWebhooks?: boolean;
  /** Environment variables for every job. */
  readonly variables?: Readonly<Record<string, string>>;
  /** Hears of failures in background work, which no caller waits for. */
  readonly onError?: (error: unknown) => void;
}
