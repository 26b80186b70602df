import { stripVTControlCharacters } from "node:util";
import type { JobDetails, OutputFile } from "@pollen-ml/job-dashboard/client";
import { formatBytes } from "../cli/progress.js";
import { formatTable } from "../cli/table.js";

const MAX_COMMAND_WIDTH = 60;

/** What others submitted must not steer the terminal. */
export const printable = (text: string) => stripVTControlCharacters(text).replace(/\p{Cc}+/gu, " ");

/** Swedish is the locale that writes local time as 2026-01-31 14:05:00. */
const formatTime = (at: number | null) => (at ? new Date(at).toLocaleString("sv") : null);

function runTime({ start_time, end_time, status, pollen }: JobDetails): string | null {
  const started = pollen ? pollen.started_at : start_time;
  if (!started || status === "PENDING") return null;
  const seconds = ((end_time ?? Date.now()) - started) / 1000;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function formatJobs(jobs: readonly JobDetails[]): string {
  const rows = jobs.map((job) => {
    const command = printable(job.entrypoint);
    const shown =
      command.length > MAX_COMMAND_WIDTH ? `${command.slice(0, MAX_COMMAND_WIDTH - 1)}…` : command;
    return [job.submission_id ?? job.job_id, job.status, formatTime(job.start_time), runTime(job), shown];
  });
  return formatTable(["ID", "STATUS", "SUBMITTED", "RAN", "COMMAND"], rows);
}

export function formatJob(job: JobDetails, outputs: readonly OutputFile[]): string {
  const events = job.pollen?.events.map(({ at, text }) => [formatTime(at), printable(text)]);
  const files = outputs.map(({ path, bytes }) => [
    printable(path),
    bytes < 1e5 ? `${bytes} B` : formatBytes(bytes),
  ]);
  return [
    `${job.submission_id ?? job.job_id}: ${job.status}\n$ ${printable(job.entrypoint)}`,
    job.message?.trimEnd().split("\n").map(printable).join("\n"),
    events && formatTable(["TIME", "EVENT"], events),
    files.length > 0 && formatTable(["OUTPUT", "SIZE"], files),
  ]
    .filter(Boolean)
    .join("\n\n");
}
