import { pipeline } from "node:stream/promises";
import { PollenError } from "@pollen-ml/core";
import { type JobQuery, type JobStatus, JobSubmissionClient } from "@pollen-ml/job-dashboard/client";
import pLimit from "p-limit";
import type { NodeOptions } from "../cli/options.js";
import { formatBytes, progressBar } from "../cli/progress.js";
import { DataDirectory } from "../data-directory.js";
import { formatJob, formatJobs, printable } from "./format.js";
import { type SubmitFlags, submissionOf } from "./submission.js";

type Options<Flags = unknown> = NodeOptions & { readonly json?: boolean; readonly follow?: boolean } & Flags;

/** Each call takes a socket, and a command may name thousands of jobs. */
const inTurn = pLimit(32);

/** A stored token never goes to `--url`. */
function connect({ dataDir, url, token }: NodeOptions): JobSubmissionClient {
  if (url) return new JobSubmissionClient(url, { token });
  const { dashboard } = new DataDirectory(dataDir).readRecord();
  return new JobSubmissionClient(dashboard.url, { token: dashboard.token });
}

const printJson = (value: unknown) => console.log(JSON.stringify(value, null, 2));

/** Returns false if the reader left first, as `head` does. */
async function print(texts: AsyncIterable<string | Uint8Array>): Promise<boolean> {
  try {
    await pipeline(texts, process.stdout, { end: false });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EPIPE") return false;
    throw error;
  }
}

async function follow(client: JobSubmissionClient, id: string): Promise<void> {
  if (!(await print(client.tailJobLogs(id)))) return;
  const { status, message, driver_exit_code: code } = await client.waitUntilFinished(id);
  if (status === "SUCCEEDED") return;
  // The message of an exit code quotes the log, which is on the screen already.
  const cause = code ? `exit code ${code}` : printable(message?.trim() ?? "");
  console.error(status === "STOPPED" ? `job ${id} was stopped` : `job ${id} failed: ${cause}`);
  process.exitCode = code && code > 0 ? code : 1;
}

export async function submit(words: string[], options: Options<SubmitFlags>): Promise<void> {
  const client = connect(options);
  const bar = progressBar("uploading", formatBytes);
  const id = await client
    .submitJob(submissionOf(words, options), { onProgress: bar.update })
    .finally(bar.stop);
  if (options.json) return printJson(await client.getJobInfo(id));
  if (!options.follow) return console.log(id);
  console.error(`submitted ${id}; Ctrl-C leaves it running`);
  await follow(client, id);
}

export async function list(options: Options<Omit<JobQuery, "status"> & { status?: string }>): Promise<void> {
  const { search, limit, before } = options;
  const status = options.status?.toUpperCase() as JobStatus | undefined;
  const jobs = await connect(options).listJobs({ status, search, limit, before });
  if (options.json) return printJson(jobs);
  if (jobs.length > 0) console.log(formatJobs(jobs));
  else
    console.error(
      status || search || before ? "no job matches" : "no jobs yet; try 'pollen job submit -f -- echo hello'",
    );
  const last = jobs.at(-1)?.pollen;
  if (last && jobs.length === limit) console.error(`for older jobs, add --before ${last.sequence}`);
}

export async function status(id: string, options: Options): Promise<void> {
  const client = connect(options);
  const job = await client.getJobInfo(id);
  if (options.json) return printJson(job);
  console.log(formatJob(job, job.pollen ? (await client.listOutputs(id)).files : []));
}

/** In pieces, since a log may be larger than a string. Ray sends its logs only whole. */
async function* logSoFar(client: JobSubmissionClient, id: string): AsyncGenerator<string | Uint8Array> {
  if (!(await client.getJobInfo(id)).pollen) return yield await client.getJobLogs(id);
  const { start, stream } = await client.readJobLog(id);
  if (start > 0) console.error(`the first ${start} bytes of this log are no longer kept`);
  yield* stream;
}

export async function logs(id: string, options: Options): Promise<void> {
  const client = connect(options);
  if (options.follow) await follow(client, id);
  else await print(logSoFar(client, id));
}

/** One bad id does not keep the others from being handled. */
async function forEach(ids: readonly string[], handle: (id: string) => Promise<string>): Promise<void> {
  const results = await Promise.allSettled(ids.map(async (id) => console.log(`${id}: ${await handle(id)}`)));
  const messages = results.flatMap((result) => (result.status === "rejected" ? result.reason.message : []));
  if (messages.length > 0) throw new PollenError("FAILED_PRECONDITION", [...new Set(messages)].join("; "));
}

export function stop(ids: string[], options: Options<{ wait: boolean }>): Promise<void> {
  const client = connect(options);
  return forEach(ids, async (id) => {
    const wasActive = await inTurn(() => client.stopJob(id));
    return wasActive && !options.wait
      ? "stopping"
      : (await inTurn(() => client.waitUntilFinished(id))).status;
  });
}

export function remove(ids: string[], options: Options): Promise<void> {
  const client = connect(options);
  return forEach(ids, (id) => inTurn(() => client.deleteJob(id)).then(() => "deleted"));
}
