import type { JobStatus } from "../api.js";
import type { ErrorType, Outcome } from "../executors/executor.js";
import type { LogReader } from "../logs/reader.js";
import type { Job } from "./job.js";

const QUOTED_LINES = 10;
const QUOTED_BYTES = 20_000;

/** What an outcome means for the job. Messages that Ray also has are worded as Ray's. */
export interface Verdict {
  readonly status: JobStatus;
  readonly message: string;
  /** A few words for the timeline. */
  readonly summary: string;
  readonly exitCode?: number;
  readonly errorType?: ErrorType;
}

export const STOPPED: Verdict = {
  status: "STOPPED",
  message: "Job was intentionally stopped.",
  summary: "Stopped",
};

export function failed(errorType: ErrorType, message: string): Verdict {
  return { status: "FAILED", message, summary: message.split("\n", 1)[0], errorType };
}

export async function judge(job: Job, outcome: Outcome, log: LogReader): Promise<Verdict> {
  if (outcome.kind === "failed") return failed(outcome.errorType, outcome.message);
  if (outcome.kind === "stopped") {
    if (job.run?.stopReason !== "timeout") return STOPPED;
    return failed("JOB_ENTRYPOINT_COMMAND_ERROR", `Job timed out after ${job.spec.policy.timeoutSeconds} s.`);
  }
  const exitCode = outcome.code;
  if (exitCode === 0) {
    return { status: "SUCCEEDED", message: "Job finished successfully.", summary: "Succeeded", exitCode };
  }
  const tail = await log.tail(QUOTED_BYTES).catch(() => "");
  const lines = tail
    .split(/(?<=\n)/)
    .slice(-QUOTED_LINES)
    .join("");
  const quote = lines
    ? `, last available logs (truncated to 20,000 chars):\n${lines}`
    : ". No logs available.";
  return {
    status: "FAILED",
    message: `Job entrypoint command failed with exit code ${exitCode}${quote}`,
    summary: `Failed with exit code ${exitCode}`,
    exitCode,
    errorType: "JOB_ENTRYPOINT_COMMAND_ERROR",
  };
}
