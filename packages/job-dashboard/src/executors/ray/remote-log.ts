import { secretsOf } from "../../jobs/secrets.js";
import { Redactor } from "../../logs/redactor.js";
import type { LogLimits } from "../../logs/segments.js";
import { LogWriter } from "../../logs/writer.js";
import type { Attempt } from "../executor.js";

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
