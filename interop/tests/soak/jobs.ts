import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { JobSubmissionClient } from "@pollen-ml/job-dashboard/client";
import type { Random } from "../../support/random.js";

/** Submits jobs to one node, and remembers each that it acknowledged. */
export class Jobs {
  readonly #client: JobSubmissionClient;
  /** Each run of a job adds its id to this file. */
  readonly #runsFile: string;
  readonly #acknowledged: string[] = [];

  constructor(client: JobSubmissionClient, runsFile: string) {
    this.#client = client;
    this.#runsFile = runsFile;
  }

  async runOne(random: Random): Promise<void> {
    const entrypoint = [
      `echo "$POLLEN_JOB_ID" >> '${this.#runsFile}'`,
      'echo "begin $POLLEN_JOB_ID"',
      `sleep ${random.pick([0, 0.2, 1, 2])}`,
      'echo "$POLLEN_JOB_ID" > "$POLLEN_OUTPUT_DIR/id"',
      "echo end",
    ].join("; ");
    const id = await this.#client.submitJob({ entrypoint });
    this.#acknowledged.push(id);
    await this.#check(id);
  }

  /** Gives the number of jobs, each of which ran exactly once and still has its log and its output. */
  async audit(): Promise<number> {
    for (const id of this.#acknowledged) await this.#check(id);
    const runs = (await readFile(this.#runsFile, "utf8")).split("\n");
    const notOnce = this.#acknowledged.filter((id) => runs.filter((run) => run === id).length !== 1);
    assert.deepEqual(notOnce, [], "jobs did not run exactly once");
    return this.#acknowledged.length;
  }

  async #check(id: string): Promise<void> {
    const { status, message } = await this.#client.waitUntilFinished(id, {
      signal: AbortSignal.timeout(60_000),
    });
    assert.equal(status, "SUCCEEDED", `job ${id}: ${message}`);
    const [_heading, ...lines] = (await this.#client.getJobLogs(id)).split("\n");
    assert.deepEqual(lines, [`begin ${id}`, "end", ""]);
    assert.equal(await text(await this.#client.downloadOutput(id, "id")), `${id}\n`);
  }
}
