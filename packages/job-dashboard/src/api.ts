// What travels over HTTP. Names are Ray's; everything that Ray lacks is under `pollen`.

export const JOB_STATUSES = ["PENDING", "RUNNING", "SUCCEEDED", "FAILED", "STOPPED"] as const;
export type JobStatus = (typeof JOB_STATUSES)[number];

export function isTerminal(status: JobStatus): boolean {
  return status !== "PENDING" && status !== "RUNNING";
}

export interface PipEnvironment {
  packages: string[];
  pip_check?: boolean;
  pip_version?: string;
  pip_install_options?: string[];
}

export interface RuntimeEnv {
  working_dir?: string;
  py_modules?: string[];
  env_vars?: Record<string, string>;
  excludes?: string[];
  pip?: string[] | PipEnvironment;
  config?: { setup_timeout_seconds?: number };
  [key: string]: unknown;
}

export interface SubmitRequest {
  entrypoint: string;
  submission_id?: string;
  runtime_env?: RuntimeEnv;
  metadata?: Record<string, string>;
  entrypoint_num_cpus?: number;
  entrypoint_num_gpus?: number;
  entrypoint_memory?: number;
  entrypoint_resources?: Record<string, number>;
  entrypoint_label_selector?: Record<string, string>;
}

/** Amounts by name: `CPU`, `GPU`, `memory` in bytes, and custom resources. */
export type Resources = Readonly<Record<string, number>>;

export interface JobEvent {
  at: number;
  /** The job's status after the event. */
  status: JobStatus;
  text: string;
}

export interface JobDetails {
  type: "SUBMISSION" | "DRIVER";
  job_id: string | null;
  submission_id: string | null;
  driver_info: { id: string; node_ip_address: string; pid: string } | null;
  status: JobStatus;
  entrypoint: string;
  message: string | null;
  error_type: string | null;
  /** When the job was submitted, in milliseconds since the epoch. */
  start_time: number | null;
  end_time: number | null;
  metadata: Record<string, string> | null;
  runtime_env: RuntimeEnv | null;
  driver_agent_http_address: string | null;
  driver_node_id: string | null;
  driver_exit_code: number | null;
  /** Absent from a Ray cluster's replies. */
  pollen?: JobExtras;
}

interface JobExtras {
  /** Grows with each submission. Pass it as `before` to get the next page. */
  sequence: number;
  attempts: number;
  /** When the last attempt began to run. */
  started_at: number | null;
  priority: number;
  reserves: Resources;
  events: JobEvent[];
}

export interface PollenJobDetails extends JobDetails {
  submission_id: string;
  start_time: number;
  pollen: JobExtras;
}

export interface JobQuery {
  status?: JobStatus;
  /** Words that must all occur in the id, the command or the metadata, in any letter case. */
  search?: string;
  limit?: number;
  /** Only jobs with a smaller `pollen.sequence`. */
  before?: number;
}

export interface QueueSummary {
  executor: string;
  counts: Record<JobStatus, number>;
  /** Null when a cluster places the reservations. */
  capacity: Resources | null;
  reserved: Resources;
}

/** The bytes of a log that are still kept. Offsets count from the first byte that the job ever wrote. */
export interface LogExtent {
  start: number;
  end: number;
}

export interface LogRows extends LogExtent {
  /** The numbers of the oldest kept row and of the row after the newest. */
  firstRow: number;
  endRow: number;
  /** The number of `rows[0]`. */
  from: number;
  rows: string[];
}

export interface LogMatches {
  rows: number[];
  truncated: boolean;
}

/** Time in milliseconds since the epoch, cores in use, and resident bytes of the process tree. */
export type UsageSample = [at: number, cpus: number, memoryBytes: number];

export interface OutputFile {
  path: string;
  bytes: number;
  modified: number;
}

export interface OutputListing {
  files: OutputFile[];
  truncated: boolean;
}

export interface TensorPreview {
  name: string;
  dtype: string;
  shape: number[];
  /** The first values of the first rows, where a row is the last dimension. */
  rows: string[][];
}
