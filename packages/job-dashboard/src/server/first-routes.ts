import { validate } from "@pollen-ml/core";
import { Refusal } from "@pollen-ml/http-guard";
import type { FastifyError, FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { JobManager } from "../jobs/manager.js";
import type { JobLog } from "../logs/job-log.js";
import { POLICY_KEYS } from "../policy-keys.js";
import { statusOf } from "./errors.js";
import { jsonString, sendJsonParts } from "./replies.js";

const submitBody = z.object({
  job_spec: z.object({
    entrypoint: z.string(),
    runtime_env: z.looseObject({}).nullish(),
    metadata: z.record(z.string(), z.string()).nullish(),
  }),
  job_id: z.string().nullish(),
});
const jobBody = z.object({ job_id: z.string() });

/** A longer run of white space is sent, though it may be the log's end. */
const MAX_HELD_SPACE = 2 ** 20;

const envelope = (msg: string, data: object) => ({ result: true, msg, data: { data } });

/** Ray sent a JSON body with these GETs. A query string serves clients that cannot. */
async function jobIdOf(request: FastifyRequest): Promise<string> {
  let body = "";
  for await (const text of request.raw.setEncoding("utf8")) {
    body += text;
    if (body.length > 10_000) throw new Error("invalid request: the body is too long");
  }
  return validate(jobBody, body ? JSON.parse(body) : request.query, "the request").job_id;
}

async function* trimmedText(log: JobLog, placeholder?: string): AsyncGenerator<string> {
  if (placeholder) yield placeholder;
  let heldSpace = "";
  for await (const text of log.text()) {
    const trimmed = heldSpace.length > MAX_HELD_SPACE ? text : text.trimEnd();
    if (trimmed) yield heldSpace + trimmed;
    heldSpace = (trimmed ? "" : heldSpace) + text.slice(trimmed.length);
  }
}

async function* logsReply(id: string, stdout: AsyncIterable<string>, stderr: AsyncIterable<string>) {
  yield `{"result":true,"msg":${JSON.stringify(`Logs returned for job ${id}`)},"data":{"data":{"stdout":`;
  yield* jsonString(stdout);
  yield ',"stderr":';
  yield* jsonString(stderr);
  yield "}}}";
}

/** The three routes of Ray's first Jobs API. */
export function firstRoutes(app: FastifyInstance, manager: JobManager): void {
  app.setErrorHandler((error: FastifyError, _request, reply) => {
    reply
      .code(error instanceof Refusal ? statusOf(error) : 500)
      .send({ result: false, msg: error.message, data: {} });
  });

  app.post("/submit", async ({ body }) => {
    const { job_spec: spec, job_id } = validate(submitBody, body, "the request");
    const id = await manager.submit({
      entrypoint: spec.entrypoint,
      submission_id: job_id ?? undefined,
      runtime_env: spec.runtime_env ?? undefined,
      metadata: { [POLICY_KEYS.separateStderr]: "true", ...spec.metadata },
    });
    return envelope(`Submitted job ${id}`, { job_id: id });
  });

  app.get("/status", async (request) => {
    const id = await jobIdOf(request);
    return envelope(`Queried status for job ${id}`, { job_status: manager.get(id).status });
  });

  app.get("/logs", async (request, reply) => {
    const id = await jobIdOf(request);
    const started = manager.log(id).exists();
    const stream = (name: "stdout" | "stderr") => {
      const own = manager.log(id, name);
      // A job that does not keep its streams apart has all of its output under stdout.
      const log = name === "stdout" && !own.exists() ? manager.log(id) : own;
      return trimmedText(log, started ? undefined : `No ${name} log available yet.`);
    };
    return sendJsonParts(reply, logsReply(id, stream("stdout"), stream("stderr")));
  });
}
