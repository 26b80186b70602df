import { setImmediate as nextTurn } from "node:timers/promises";
import { validate } from "@pollen-ml/core";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { JOB_STATUSES, type JobQuery, type SubmitRequest } from "../api.js";
import type { JobManager } from "../jobs/manager.js";
import { type JobRoute, sendJsonParts } from "./replies.js";

/** The Ray whose API this is. Its clients refuse to use features of a later one. */
const RAY_VERSION = "2.61.0";
const JOBS_PER_TURN = 200;

const listQuery = z.object({
  status: z.string().toUpperCase().pipe(z.enum(JOB_STATUSES)).optional(),
  search: z.string().max(1000).optional(),
  limit: z.coerce.number().int().positive().optional(),
  before: z.coerce.number().int().positive().optional(),
});

/** Ray's SDK asks for every job at once, so a long list is sent in pieces with other work between them. */
async function* listInParts(manager: JobManager, query: JobQuery): AsyncGenerator<string> {
  let { before, limit = Number.POSITIVE_INFINITY } = query;
  let separator = "";
  yield "[";
  while (limit > 0) {
    const jobs = manager.list({ ...query, before, limit: Math.min(limit, JOBS_PER_TURN) });
    if (jobs.length === 0) break;
    yield separator + JSON.stringify(jobs).slice(1, -1);
    [separator, before, limit] = [",", jobs.at(-1)?.pollen.sequence, limit - jobs.length];
    await nextTurn();
  }
  yield "]";
}

// Ray's SDK fails on any further key in the replies to submit, stop and delete.
export function jobRoutes(app: FastifyInstance, manager: JobManager): void {
  const submitted = (id: string) => ({ job_id: id, submission_id: id });
  app.get("/api/version", async () => ({
    version: "4",
    ray_version: RAY_VERSION,
    ray_commit: "pollen",
    session_name: manager.sessionName,
  }));
  for (const path of ["/api/jobs/", "/api/jobs"]) {
    app.post<{ Body: SubmitRequest }>(path, async ({ body }) => submitted(await manager.submit(body)));
    app.get(path, async (request, reply) => {
      const query = validate(listQuery, request.query, "the query");
      if (query.limit && query.limit <= JOBS_PER_TURN) return manager.list(query);
      return sendJsonParts(reply, listInParts(manager, query));
    });
  }
  app.get<JobRoute>("/api/jobs/:id", async ({ params }) => manager.get(params.id));
  app.post<JobRoute>("/api/jobs/:id/stop", async ({ params }) => ({ stopped: manager.stop(params.id) }));
  app.delete<JobRoute>("/api/jobs/:id", async ({ params }) => {
    await manager.delete(params.id);
    return { deleted: true };
  });

  app.post<JobRoute>("/api/jobs/:id/rerun", async ({ params }) => submitted(await manager.rerun(params.id)));
  app.get<JobRoute>("/api/jobs/:id/usage", async ({ params }) => manager.usage(params.id));
  app.get("/api/queue", async () => manager.summary());
}
