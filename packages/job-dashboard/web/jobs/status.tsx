import type { JobStatus, PollenJobDetails } from "../../src/api.js";
import { formatDuration } from "../shell/format.js";
import { StateBadge } from "../shell/parts.js";

export const STATUS_COLOURS: Record<JobStatus, string> = {
  PENDING: "orange",
  RUNNING: "blue",
  SUCCEEDED: "teal",
  FAILED: "red",
  STOPPED: "gray",
};

export const statusLabel = (status: JobStatus) => status[0] + status.slice(1).toLowerCase();

export const jobLink = (id: string) => `/jobs/${encodeURIComponent(id)}`;

export function StatusBadge({ status }: { status: JobStatus }) {
  return <StateBadge colour={STATUS_COLOURS[status]} label={statusLabel(status)} />;
}

export function runTime({ status, end_time, pollen: { started_at } }: PollenJobDetails): string {
  return started_at && status !== "PENDING" ? formatDuration((end_time ?? Date.now()) - started_at) : "–";
}
