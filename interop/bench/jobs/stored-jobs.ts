import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { JobStatus, SubmitRequest } from "@pollen-ml/job-dashboard";
import { parseSubmission } from "../../../packages/job-dashboard/src/jobs/submission.js";
import { JobStore } from "../../../packages/job-dashboard/src/store/job-store.js";

/** Writes jobs straight into the store of a node's data directory, and returns their ids, oldest first. */
export function storeJobs(
  dataDir: string,
  count: number,
  jobAt: (index: number) => SubmitRequest & { status: JobStatus },
): string[] {
  mkdirSync(join(dataDir, "jobs"), { recursive: true });
  const store = new JobStore(join(dataDir, "jobs/jobs.sqlite"));
  const ids: string[] = [];
  store.transaction(() => {
    for (let index = 0; index < count; index++) {
      const { status, ...request } = jobAt(index);
      const { id, spec } = parseSubmission(request);
      const at = Date.now() - 1000 * (count - index);
      const events = ["Submitted", "Started", "Ended"].map((text) => ({ at, status, text }));
      const past = status === "PENDING" ? { attempts: 0 } : { attempts: 1, endedAt: at };
      store.add({ id, key: `${index}`, spec, status, message: "", events, submittedAt: at, ...past });
      ids.push(id);
    }
  });
  store.close();
  return ids;
}
