import type { JobDetails } from "./api.js";

/** What a search looks through. */
export function searchText({ submission_id, entrypoint, metadata }: JobDetails): string {
  const labels = Object.entries(metadata ?? {}).map(([key, value]) => `${key}=${value}`);
  return [submission_id, entrypoint, ...labels].join("\n").toLowerCase();
}

export function searchWords(search = ""): string[] {
  return search
    .toLowerCase()
    .split(/[\s\0]+/)
    .filter(Boolean);
}
