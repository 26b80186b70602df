import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import {
  isTerminal,
  type JobDetails,
  type JobQuery,
  type JobStatus,
  type OutputListing,
  type RuntimeEnv,
  type SubmitRequest,
} from "../api.js";
import { type JobPolicy, policyToMetadata } from "../policy-keys.js";
import { searchText, searchWords } from "../search-text.js";
import { type CallOptions, Connection } from "./connection.js";
import { defaultToken } from "./token.js";
import { type UploadOptions, uploadRuntimeEnv } from "./upload.js";

const FIRST_POLL_MS = 5;
const LONGEST_POLL_MS = 500;

export interface ClientOptions {
  /** By default the token that Ray's own client would use. Null sends none. */
  readonly token?: string | null;
  readonly headers?: Readonly<Record<string, string>>;
}

/** The fields of `JobPolicy` take effect on a Pollen node. Ray keeps them as metadata. */
export interface JobSubmission extends JobPolicy {
  readonly entrypoint: string;
  readonly submissionId?: string;
  /** Local paths in `working_dir` and `py_modules` are uploaded. */
  readonly runtimeEnv?: RuntimeEnv;
  readonly metadata?: Readonly<Record<string, string>>;
  readonly entrypointNumCpus?: number;
  readonly entrypointNumGpus?: number;
  readonly entrypointMemory?: number;
  readonly entrypointResources?: Readonly<Record<string, number>>;
  readonly entrypointLabelSelector?: Readonly<Record<string, string>>;
}

export interface ServerVersion {
  readonly version: string;
  readonly ray_version: string;
  readonly session_name: string;
}

const jobPath = (id: string, rest = "") => `api/jobs/${encodeURIComponent(id)}${rest}`;

function queryString(fields: object): string {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(entries.map(([name, value]): [string, string] => [name, String(value)]))}`;
}

/** Talks to a Pollen node or a Ray cluster. */
export class JobSubmissionClient {
  /** For routes that have no method here. */
  readonly connection: Connection;

  constructor(address = "http://127.0.0.1:8265", { token = defaultToken(), headers }: ClientOptions = {}) {
    this.connection = new Connection(address, {
      ...(token && { authorization: `Bearer ${token}` }),
      ...headers,
    });
  }

  getVersion(options?: CallOptions): Promise<ServerVersion> {
    return this.connection.json("GET", "api/version", options);
  }

  /** Resolves with the job's id. */
  async submitJob(job: JobSubmission, options: UploadOptions = {}): Promise<string> {
    const json: SubmitRequest = {
      entrypoint: job.entrypoint,
      submission_id: job.submissionId,
      runtime_env: await uploadRuntimeEnv(this.connection, job.runtimeEnv ?? {}, options),
      metadata: { ...job.metadata, ...policyToMetadata(job) },
      entrypoint_num_cpus: job.entrypointNumCpus,
      entrypoint_num_gpus: job.entrypointNumGpus,
      entrypoint_memory: job.entrypointMemory,
      entrypoint_resources: job.entrypointResources,
      entrypoint_label_selector: job.entrypointLabelSelector,
    };
    return this.#field("submission_id", "POST", "api/jobs/", { json, signal: options.signal });
  }

  getJobInfo(id: string, options?: CallOptions): Promise<JobDetails> {
    return this.connection.json("GET", jobPath(id), options);
  }

  async getJobStatus(id: string, options?: CallOptions): Promise<JobStatus> {
    return (await this.getJobInfo(id, options)).status;
  }

  /** Newest first. Ray always sends every job, so its list is filtered here. */
  async listJobs(query: JobQuery = {}, options?: CallOptions): Promise<JobDetails[]> {
    const jobs = await this.connection.json<JobDetails[]>("GET", `api/jobs/${queryString(query)}`, options);
    if (jobs[0]?.pollen) return jobs;
    const words = searchWords(query.search);
    return jobs
      .filter((job) => (query.status ?? job.status) === job.status)
      .filter((job) => words.every((word) => searchText(job).includes(word)))
      .sort((a, b) => (b.start_time ?? 0) - (a.start_time ?? 0))
      .slice(0, query.limit);
  }

  getJobLogs(id: string, options?: CallOptions): Promise<string> {
    return this.#field("logs", "GET", jobPath(id, "/logs"), options);
  }

  /** Yields the log from its start until the job has ended. Throws if the connection is lost first. */
  tailJobLogs(id: string, options?: CallOptions): AsyncGenerator<string> {
    return this.connection.messages(jobPath(id, "/logs/tail"), options);
  }

  /** Resolves at once, with false if the job had ended. */
  stopJob(id: string, options?: CallOptions): Promise<boolean> {
    return this.#field("stopped", "POST", jobPath(id, "/stop"), options);
  }

  deleteJob(id: string, options?: CallOptions): Promise<boolean> {
    return this.#field("deleted", "DELETE", jobPath(id), options);
  }

  async waitUntilFinished(id: string, options?: CallOptions): Promise<JobDetails> {
    for (let delay = FIRST_POLL_MS; ; delay = Math.min(delay * 1.5, LONGEST_POLL_MS)) {
      const job = await this.getJobInfo(id, options);
      if (isTerminal(job.status)) return job;
      await sleep(delay, undefined, options);
    }
  }

  /** Pollen only. Resolves with the new job's id. */
  rerunJob(id: string, options?: CallOptions): Promise<string> {
    return this.#field("submission_id", "POST", jobPath(id, "/rerun"), options);
  }

  /** Pollen only. The kept bytes from `start` up to `end`; a negative `start` counts from the end. */
  async readJobLog(
    id: string,
    range: { start?: number; end?: number } = {},
    options?: CallOptions,
  ): Promise<{ start: number; stream: Readable }> {
    const response = await this.connection.request(
      "GET",
      jobPath(id, `/logs/raw${queryString(range)}`),
      options,
    );
    return { start: Number(response.headers["x-log-start"]), stream: response };
  }

  /** Pollen only. */
  listOutputs(id: string, options?: CallOptions): Promise<OutputListing> {
    return this.connection.json("GET", jobPath(id, "/outputs"), options);
  }

  /** Pollen only. */
  downloadOutput(id: string, path: string, options?: CallOptions): Promise<Readable> {
    return this.connection.request("GET", jobPath(id, `/outputs/${encodeURIComponent(path)}`), options);
  }

  async #field<Value>(name: string, ...call: Parameters<Connection["json"]>): Promise<Value> {
    return (await this.connection.json<Record<string, Value>>(...call))[name];
  }
}
