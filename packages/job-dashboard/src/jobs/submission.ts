import { randomInt } from "node:crypto";
import { checkLimit, invalidArgument, type Limit, validate } from "@pollen-ml/core";
import { z } from "zod";
import type { RuntimeEnv } from "../api.js";
import type { JobSpec } from "./job.js";
import { parsePolicy } from "./policy.js";

const MAX_ID_LENGTH = 200;
/** Linux passes no argument over 128 KiB to a program. */
const ENTRYPOINT_LIMIT: Limit = { name: "entrypoint size", max: 120_000, unit: "bytes" };

const text = z.string().refine((value) => !value.includes("\0"), "must not contain NUL");
const amount = z.number().nonnegative();
const strings = z.record(z.string(), z.string());

// Ray's clients put an id into URLs without escaping it.
const id = z
  .string()
  .max(MAX_ID_LENGTH)
  .regex(
    /^(?!\.\.?$)[^/\\?#%\p{Cc}\p{Cs}]*$/u,
    "must not be . or .. or contain / \\ ? # % or control characters",
  );

const runtimeEnv = z.looseObject({
  working_dir: z.string().optional(),
  py_modules: z.array(z.string()).optional(),
  env_vars: z.record(z.string().regex(/^[^=\0]+$/), text).optional(),
  pip: z
    .union([
      z.array(text),
      z.looseObject({
        packages: z.array(text),
        pip_check: z.boolean().optional(),
        pip_version: text.optional(),
        pip_install_options: z.array(text).optional(),
      }),
    ])
    .optional(),
  config: z.looseObject({ setup_timeout_seconds: z.number().optional() }).optional(),
});

const request = z.strictObject({
  entrypoint: text.refine((value) => value.trim() !== "", "must not be empty"),
  submission_id: id.optional(),
  job_id: id.optional(),
  runtime_env: z.preprocess(withoutNulls, runtimeEnv).default({}),
  metadata: strings.default({}),
  entrypoint_num_cpus: amount.optional(),
  entrypoint_num_gpus: amount
    .refine((gpus) => gpus < 1 || Number.isInteger(gpus), "must be a whole number or a fraction of one GPU")
    .optional(),
  entrypoint_memory: amount.int().optional(),
  entrypoint_resources: z.record(z.string(), amount).default({}),
  entrypoint_label_selector: strings.default({}),
});

const ID_LETTERS = "abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ123456789";

export function newJobId(): string {
  return `raysubmit_${Array.from({ length: 16 }, () => ID_LETTERS[randomInt(ID_LETTERS.length)]).join("")}`;
}

export function parseSubmission(body: unknown): { id: string; spec: JobSpec } {
  const fields = validate(request, withoutNulls(body), "the job");
  checkLimit("the entrypoint", Buffer.byteLength(fields.entrypoint), ENTRYPOINT_LIMIT);
  const builtIn = {
    CPU: fields.entrypoint_num_cpus ?? 0,
    GPU: fields.entrypoint_num_gpus ?? 0,
    memory: fields.entrypoint_memory ?? 0,
  };
  const misplaced = Object.keys(builtIn).find((name) => name in fields.entrypoint_resources);
  if (misplaced) {
    throw invalidArgument(
      `invalid job: ${misplaced} has its own field and cannot be in entrypoint_resources`,
    );
  }
  const amounts = Object.entries({ ...builtIn, ...fields.entrypoint_resources });
  return {
    id: fields.submission_id || fields.job_id || newJobId(),
    spec: {
      entrypoint: fields.entrypoint,
      runtimeEnv: fields.runtime_env as RuntimeEnv,
      metadata: fields.metadata,
      reserves: Object.fromEntries(amounts.filter(([, value]) => value > 0)),
      labelSelector: fields.entrypoint_label_selector,
      policy: parsePolicy(fields.metadata),
    },
  };
}

/** Ray's clients send null for what is not set. */
function withoutNulls(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}
