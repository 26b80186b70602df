import { randomBytes } from "node:crypto";
import { EventEmitter, once, setMaxListeners } from "node:events";
import { mkdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { checkLimit, invalidArgument, PollenError, validate } from "@pollen-ml/core";
import {
  isTerminal,
  type JobQuery,
  type PollenJobDetails,
  type QueueSummary,
  type SubmitRequest,
  type UsageSample,
} from "../api.js";
import type { CallOptions } from "../client/connection.js";
import { Executors } from "../executors/executors.js";
import { cacheFolder } from "../executors/local/build-cache.js";
import { tidyWorkFolder } from "../executors/local/work-folder.js";
import { JobLog } from "../logs/job-log.js";
import { type LogName, logLimits } from "../logs/segments.js";
import { JobOutputs } from "../outputs/outputs.js";
import { PackageStore } from "../packages/package-store.js";
import { jobFolder, outputFolder, readJson, removeFolder, usageFile } from "../store/folders.js";
import { JobStore } from "../store/job-store.js";
import { describeJob } from "./details.js";
import { type Job, type JobSpec, specBytes } from "./job.js";
import type { JobManagerOptions } from "./options.js";
import { webhookUrl } from "./policy.js";
import { cutoffTime, expiredJobs, removeUnused } from "./retention.js";
import { NOT_STARTED, Scheduler } from "./scheduler.js";
import { newJobId, parseSubmission } from "./submission.js";
import { notify } from "./webhooks.js";

const DEFAULT_MAX_PENDING = 100_000;
const DEFAULT_MAX_PENDING_BYTES = 256 * 2 ** 20;
const PRUNE_INTERVAL_MS = 3_600_000;

/** A durable job queue. Creating one picks up whatever its data directory holds. */
export class JobManager {
  readonly packages: PackageStore;
  readonly sessionName = `pollen_${randomBytes(8).toString("hex")}`;
  readonly #options: JobManagerOptions;
  readonly #directory: string;
  readonly #store: JobStore;
  readonly #executors: Executors;
  readonly #scheduler: Scheduler;
  /** Emits a job's key when it ends. */
  readonly #ends = new EventEmitter().setMaxListeners(0);
  readonly #closing = new AbortController();
  readonly #background = new Set<Promise<unknown>>();
  readonly #pruneTimer: NodeJS.Timeout;
  #pruning: Promise<unknown> = Promise.resolve();

  constructor(options: JobManagerOptions) {
    const webhook = validate(webhookUrl.optional(), options.webhook, "the job webhook");
    this.#options = options;
    const dataDirectory = resolve(options.dataDirectory);
    this.#directory = dataDirectory;
    this.packages = new PackageStore(join(dataDirectory, "packages"), options.maxPackageBytes);
    const { packages, sessionName } = this;
    const context = { dataDirectory, packages, sessionName, logLimits: logLimits(options.maxLogBytes) };
    this.#executors = new Executors(context, options);
    mkdirSync(dataDirectory, { recursive: true, mode: 0o700 });
    this.#store = new JobStore(join(dataDirectory, "jobs.sqlite"));
    packages.removeDrafts();
    this.#scheduler = new Scheduler({
      dataDirectory,
      store: this.#store,
      executors: this.#executors,
      maxRunning: options.maxRunning ?? Math.max(32, 4 * availableParallelism()),
      variables: options.variables,
      webhooksOf: (job) =>
        [...new Set([webhook, job.spec.policy.webhook])].filter((url) => url !== undefined),
      onEnded: (job) => this.#afterEnd(job),
    });
    setMaxListeners(0, this.#closing.signal);

    const unsettled = this.#store.unsettled();
    for (const job of unsettled) if (isTerminal(job.status)) this.#afterEnd(job);
    this.#scheduler.admit(unsettled.filter((job) => !isTerminal(job.status)));
    this.#pruneTimer = setInterval(() => this.#inBackground(this.prune()), PRUNE_INTERVAL_MS).unref();
    this.#inBackground(this.prune());
  }

  /** Resolves with the job's id once the job is safely on disk. */
  async submit(request: SubmitRequest, { signal }: CallOptions = {}): Promise<string> {
    signal?.throwIfAborted();
    const { id, spec } = parseSubmission(request);
    return this.#add(id, spec, "Submitted");
  }

  /** Submits a job again under a new id, secrets included. */
  async rerun(id: string, { signal }: CallOptions = {}): Promise<string> {
    signal?.throwIfAborted();
    return this.#add(newJobId(), this.#find(id).spec, `Submitted as a rerun of ${id}`);
  }

  get(id: string): PollenJobDetails {
    return this.#describe(this.#find(id));
  }

  /** Newest first. */
  list(query: JobQuery = {}): PollenJobDetails[] {
    return this.#store.list(query).map((job) => this.#describe(job));
  }

  summary(): QueueSummary {
    const { capacity = null, reserved } = this.#scheduler.pool;
    return { executor: this.#executors.current.name, counts: this.#store.counts(), capacity, reserved };
  }

  /** Asks a pending or running job to end. Returns false if it had ended. */
  stop(id: string): boolean {
    return this.#scheduler.stop(this.#find(id));
  }

  async waitUntilFinished(id: string, { signal }: CallOptions = {}): Promise<PollenJobDetails> {
    const job = this.#find(id);
    if (!isTerminal(job.status)) await once(this.#ends, job.key, { signal });
    if (!isTerminal(job.status)) this.#closing.signal.throwIfAborted();
    return this.#describe(job);
  }

  /** Deletes a finished job with its logs and outputs. */
  async delete(id: string): Promise<void> {
    const job = this.#find(id);
    if (!isTerminal(job.status)) {
      throw new PollenError(
        "FAILED_PRECONDITION",
        `Attempted to delete job '${id}', but it is in a non-terminal state ${job.status}.`,
      );
    }
    await this.#remove(job);
  }

  /** The joint log, or one stream of a job that keeps them apart. */
  log(id: string, name: LogName = "log"): JobLog {
    const job = this.#find(id);
    return new JobLog(this.#folder(job), name, {
      hasEnded: () => isTerminal(job.status),
      onEnd: (listener) => {
        this.#ends.on(job.key, listener);
        return () => this.#ends.off(job.key, listener);
      },
      closing: this.#closing.signal,
    });
  }

  outputs(id: string): JobOutputs {
    return new JobOutputs(outputFolder(this.#folder(this.#find(id))));
  }

  usage(id: string): UsageSample[] {
    return readJson(usageFile(this.#folder(this.#find(id)))) ?? [];
  }

  /** Applies the retention settings now. That also happens every hour and whenever a job ends. */
  prune(): Promise<void> {
    const pruned = this.#pruning.then(() => this.#prune());
    this.#pruning = pruned.catch(() => {});
    return pruned;
  }

  /** Running jobs carry on, and the next manager of the data directory picks them up. */
  async close(): Promise<void> {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort(new PollenError("UNAVAILABLE", "the job manager has closed"));
    clearInterval(this.#pruneTimer);
    await this.#scheduler.close();
    for (const key of this.#ends.eventNames()) this.#ends.emit(key);
    await Promise.all([...this.#background, this.#pruning]);
    this.#executors.close();
    this.#store.close();
  }

  async #add(id: string, spec: JobSpec, event: string): Promise<string> {
    this.#closing.signal.throwIfAborted();
    if (spec.policy.webhook && !this.#options.allowJobWebhooks) {
      throw invalidArgument("a job may name a webhook only on a node started with --allow-job-webhooks");
    }
    const { maxPending = DEFAULT_MAX_PENDING, maxPendingBytes = DEFAULT_MAX_PENDING_BYTES } = this.#options;
    const [jobs, bytes] = [this.#store.counts().PENDING + 1, this.#store.unsettledBytes + specBytes(spec)];
    checkLimit("the queue", jobs, { name: "maxPending", max: maxPending, unit: "jobs" });
    checkLimit("the queue", bytes, { name: "maxPendingBytes", max: maxPendingBytes, unit: "bytes" });
    const submittedAt = Date.now();
    const job = this.#store.add({
      id,
      key: randomBytes(12).toString("hex"),
      spec,
      submittedAt,
      events: [{ at: submittedAt, status: "PENDING", text: event }],
      status: "PENDING",
      message: NOT_STARTED,
      attempts: 0,
    });
    this.#scheduler.submit(job);
    await this.#store.flush();
    return id;
  }

  #afterEnd(job: Job): void {
    this.#ends.emit(job.key);
    if (job.spec.runtimeEnv.working_dir) this.#inBackground(tidyWorkFolder(this.#folder(job)));
    this.#inBackground(
      notify(job, this.#closing.signal, () => this.#store.save(job)).then(() => this.prune()),
    );
  }

  async #prune(): Promise<void> {
    const { retention } = this.#options;
    if (!retention) return;
    while (!this.#closing.signal.aborted) {
      const jobs = expiredJobs(this.#store, retention);
      if (jobs.length === 0) break;
      for (const job of jobs) await this.#remove(job);
    }
    if (retention.maxAgeDays === undefined) return;
    const isIdle = () => !this.#closing.signal.aborted && this.#store.unsettled().length === 0;
    for (const folder of [this.packages.folder, cacheFolder(this.#directory)]) {
      if (isIdle()) await removeUnused(folder, cutoffTime(retention), isIdle);
    }
  }

  /** Files go first: on a full disk the database needs the room. */
  async #remove(job: Job): Promise<void> {
    await removeFolder(this.#folder(job));
    this.#store.remove(job);
  }

  #inBackground(work: Promise<unknown>): void {
    const { onError = (error) => process.emitWarning(error as Error) } = this.#options;
    const tracked = work.catch(onError).finally(() => this.#background.delete(tracked));
    this.#background.add(tracked);
  }

  #find(id: string): Job {
    this.#closing.signal.throwIfAborted();
    const job = this.#store.find(id);
    if (!job) throw new PollenError("NOT_FOUND", `Job ${id} does not exist`);
    return job;
  }

  #describe(job: Job): PollenJobDetails {
    return describeJob(job, this.#scheduler.messageOf(job));
  }

  #folder(job: Job): string {
    return jobFolder(this.#directory, job.key);
  }
}
