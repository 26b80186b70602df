import { open } from "node:fs/promises";
import { messageOf, PollenError } from "@pollen-ml/core";
import type { Database, Statement } from "better-sqlite3";
import { isTerminal, type JobQuery, type JobStatus } from "../api.js";
import { describeJob } from "../jobs/details.js";
import { type Job, specBytes } from "../jobs/job.js";
import { searchText, searchWords } from "../search-text.js";
import { openDatabase } from "./database.js";
import { queryPlanner } from "./search-index.js";

const RETRY_SAVE_MS = 1000;
/** With this few jobs in a status, reading them all beats reading the matches of every status. */
const MAX_SCANNED_JOBS = 1000;

interface Row {
  sequence: number;
  record: string;
}

const isUnsettled = (job: Job) => !isTerminal(job.status) || !!job.unnotified?.length;

/**
 * Jobs in SQLite. Those that can still change are also held in memory, which is their true state:
 * when the disk is full they move on, and are written once there is room.
 */
export class JobStore {
  readonly #database: Database;
  readonly #indexQuery: ReturnType<typeof queryPlanner>;
  readonly #statements = new Map<string, Statement>();
  readonly #live = new Map<number, Job>();
  readonly #unsaved = new Set<Job>();
  #liveBytes = 0;
  #retry: NodeJS.Timeout | undefined;

  constructor(path: string) {
    this.#database = openDatabase(path);
    this.#indexQuery = queryPlanner(this.#database);
    for (const job of this.#select("FROM jobs WHERE unsettled ORDER BY sequence")) this.#hold(job);
  }

  /** Jobs that have not ended, or whose webhooks are still owed. */
  unsettled(): Job[] {
    return [...this.#live.values()];
  }

  get unsettledBytes(): number {
    return this.#liveBytes;
  }

  add(fields: Omit<Job, "sequence">): Job {
    if (this.find(fields.id)) {
      throw new PollenError(
        "ALREADY_EXISTS",
        `Job with submission_id ${fields.id} already exists. Please use a different submission_id.`,
      );
    }
    const job = { ...fields, sequence: 0 };
    try {
      const { lastInsertRowid } = this.#sql(
        "INSERT INTO jobs (id, status, ended_at, unsettled, search_text, record) VALUES (?, ?, ?, ?, ?, ?)",
      ).run(
        job.id,
        job.status,
        job.endedAt,
        +isUnsettled(job),
        searchText(describeJob(job)),
        JSON.stringify(job),
      );
      job.sequence = Number(lastInsertRowid);
    } catch (cause) {
      throw new PollenError("UNAVAILABLE", `the job could not be stored: ${messageOf(cause)}`, { cause });
    }
    if (isUnsettled(job)) this.#hold(job);
    return job;
  }

  /** Returns the reason if the job could not be written yet. */
  save(job: Job): string | undefined {
    if (!this.#live.has(job.sequence)) return undefined;
    try {
      this.#sql("UPDATE jobs SET status = ?, ended_at = ?, unsettled = ?, record = ? WHERE sequence = ?").run(
        job.status,
        job.endedAt,
        +isUnsettled(job),
        JSON.stringify(job),
        job.sequence,
      );
    } catch (error) {
      this.#unsaved.add(job);
      this.#retry ??= setTimeout(() => this.#saveAgain(), RETRY_SAVE_MS).unref();
      return messageOf(error);
    }
    this.#unsaved.delete(job);
    if (!isUnsettled(job)) this.#release(job);
    return undefined;
  }

  /** Makes what is written survive a power cut. SQLite would do that on the event loop. */
  async flush(): Promise<void> {
    const journal = await open(`${this.#database.name}-wal`, "r+");
    await journal.datasync().finally(() => journal.close());
  }

  find(id: string): Job | undefined {
    return this.#select("FROM jobs WHERE id = ?", id)[0];
  }

  /** Newest first. */
  list({ status, search, before = Number.MAX_SAFE_INTEGER, limit = -1 }: JobQuery): Job[] {
    const words = searchWords(search);
    const useIndex = words.length > 0 && (!status || this.counts()[status] > MAX_SCANNED_JOBS);
    const order = useIndex ? "search.rowid" : "sequence";
    const source = useIndex ? "search CROSS JOIN jobs ON sequence = search.rowid" : "jobs";
    const conditions = [
      `${order} < @before`,
      useIndex && "search MATCH @runs",
      status && "status = @status",
      words.length > 0 &&
        "NOT EXISTS (SELECT 1 FROM json_each(@words) WHERE NOT instr(jobs.search_text, value))",
    ];
    const runs = useIndex ? this.#indexQuery(words) : null;
    return this.#select(
      `FROM ${source} WHERE ${conditions.filter(Boolean).join(" AND ")} ORDER BY ${order} DESC LIMIT @limit`,
      { before: BigInt(before), runs, status, words: JSON.stringify(words), limit },
    );
  }

  counts(): Record<JobStatus, number> {
    const rows = this.#sql("SELECT status, jobs FROM counts").raw().all() as [JobStatus, number][];
    return Object.fromEntries(rows) as Record<JobStatus, number>;
  }

  /** Settled jobs, by the time of their end. */
  oldest(limit: number): Job[] {
    return this.#select("FROM jobs WHERE NOT unsettled ORDER BY ended_at LIMIT ?", limit);
  }

  remove(job: Job): void {
    this.#sql("DELETE FROM jobs WHERE sequence = ?").run(job.sequence);
    this.#release(job);
    this.#unsaved.delete(job);
  }

  transaction(work: () => void): void {
    this.#database.transaction(work)();
  }

  close(): void {
    this.#saveAgain();
    clearTimeout(this.#retry);
    this.#database.close();
  }

  #hold(job: Job): void {
    this.#live.set(job.sequence, job);
    this.#liveBytes += specBytes(job.spec);
  }

  #release(job: Job): void {
    if (this.#live.delete(job.sequence)) this.#liveBytes -= specBytes(job.spec);
  }

  #saveAgain(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    for (const job of [...this.#unsaved]) this.save(job);
  }

  #select(clauses: string, ...parameters: unknown[]): Job[] {
    const rows = this.#sql(`SELECT sequence, record ${clauses}`).all(...parameters) as Row[];
    return rows.map(
      ({ sequence, record }) => this.#live.get(sequence) ?? { ...JSON.parse(record), sequence },
    );
  }

  #sql(text: string): Statement {
    const statement = this.#statements.get(text) ?? this.#database.prepare(text);
    this.#statements.set(text, statement);
    return statement;
  }
}
