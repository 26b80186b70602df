import { json } from "node:stream/consumers";
import { checkLimit, type Limit, messageOf } from "@pollen-ml/core";
import type { Connection } from "../../client/connection.js";
import { secretsOf } from "../../jobs/secrets.js";
import { LogReader } from "../../logs/reader.js";
import { Redactor } from "../../logs/redactor.js";
import type { LogLimits } from "../../logs/segments.js";
import { LogWriter } from "../../logs/writer.js";
import type { Attempt } from "../executor.js";
import { remoteIdOf } from "./submission.js";

const WHOLE_LOG_LIMIT: Limit = { name: "size of a log fetched at once", max: 32 * 2 ** 20, unit: "bytes" };

/** Appends a cluster's log to the job's. Ray replays a log from its start, so what we have is skipped. */
export async function copyRemoteLog(
  messages: AsyncIterable<string> | Iterable<string>,
  { job, run, folder }: Attempt,
  limits: LogLimits,
): Promise<void> {
  const writer = new LogWriter(folder, "log", limits);
  const redactor = new Redactor(secretsOf(job.spec));
  let toSkip = writer.end - run.logOffset;
  const write = (bytes: Buffer) => {
    if (toSkip < bytes.length) writer.write(bytes.subarray(Math.max(0, toSkip)));
    toSkip -= bytes.length;
  };
  try {
    for await (const text of messages) write(redactor.push(Buffer.from(text)));
    write(redactor.end());
  } finally {
    writer.close();
  }
}

/** Ray's tail closes properly also when it breaks off, so a finished job's log is fetched once more. */
export async function completeRemoteLog(
  connection: Connection,
  attempt: Attempt,
  limits: LogLimits,
): Promise<void> {
  const { folder, run, detach: signal } = attempt;
  if (new LogReader(folder).extent().end - run.logOffset > WHOLE_LOG_LIMIT.max) return;
  let logs: string;
  try {
    logs = await fetchLog(connection, remoteIdOf(attempt), signal);
  } catch (error) {
    signal.throwIfAborted();
    const writer = new LogWriter(folder, "log", limits);
    try {
      return writer.write(Buffer.from(`\n[The cluster may have more of this log: ${messageOf(error)}]\n`));
    } finally {
      writer.close();
    }
  }
  await copyRemoteLog([logs], attempt, limits);
}

async function fetchLog(connection: Connection, id: string, signal: AbortSignal): Promise<string> {
  const response = await connection.request("GET", `api/jobs/${id}/logs`, { signal });
  try {
    checkLimit("it", Number(response.headers["content-length"] ?? 0), WHOLE_LOG_LIMIT);
    return ((await json(response)) as { logs: string }).logs;
  } finally {
    response.destroy();
  }
}
