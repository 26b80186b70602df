import type { PollenJobDetails } from "../api.js";
import type { Job } from "./job.js";
import { createMask } from "./secrets.js";

/** A job as callers see it: in Ray's shape and without its secrets. */
export function describeJob(job: Job, message = job.message): PollenJobDetails {
  const { spec } = job;
  const mask = createMask(spec);
  return {
    type: "SUBMISSION",
    job_id: null,
    submission_id: job.id,
    driver_info: null,
    status: job.status,
    entrypoint: mask(spec.entrypoint),
    message: mask(message),
    error_type: job.errorType ?? null,
    start_time: job.submittedAt,
    end_time: job.endedAt ?? null,
    metadata: mask(spec.metadata),
    runtime_env: mask(spec.runtimeEnv),
    driver_agent_http_address: null,
    driver_node_id: null,
    driver_exit_code: job.exitCode ?? null,
    pollen: {
      sequence: job.sequence,
      attempts: job.attempts,
      started_at: job.startedAt ?? null,
      priority: spec.policy.priority ?? 0,
      reserves: spec.reserves,
      events: mask(job.events),
    },
  };
}
