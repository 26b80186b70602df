import { invalidArgument, validate } from "@pollen-ml/core";
import { z } from "zod";
import { type JobPolicy, POLICY_KEYS, POLICY_PREFIX } from "../policy-keys.js";

const MAX_RETRIES = 1000;
const DEFAULT_RETRY_DELAY_SECONDS = 1;
/** The doubling stops here, unless the first delay is longer already. */
const MAX_BACKOFF_SECONDS = 600;

const number = () => z.coerce.number<string>("must be a number");
const list = z.string().transform((value) => value.split(/[\s,]+/).filter(Boolean));

export const webhookUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });

const PARSERS: { [Field in keyof JobPolicy]-?: z.ZodType<JobPolicy[Field]> } = {
  priority: number(),
  maxRetries: number().int().min(0).max(MAX_RETRIES),
  retryDelaySeconds: number().nonnegative(),
  retryOnExitCodes: list.pipe(z.array(number().int())),
  timeoutSeconds: number().positive(),
  webhook: webhookUrl,
  secrets: list,
  separateStderr: z.stringbool(),
};

const FIELD_BY_KEY = new Map(
  Object.entries(POLICY_KEYS).map(([field, key]) => [key, field as keyof JobPolicy]),
);

export function parsePolicy(metadata: Record<string, string>): JobPolicy {
  const policy: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(metadata)) {
    if (!key.startsWith(POLICY_PREFIX)) continue;
    const field = FIELD_BY_KEY.get(key);
    if (!field)
      throw invalidArgument(`unknown metadata key ${key}; use ${[...FIELD_BY_KEY.keys()].join(", ")}`);
    policy[field] = validate<unknown>(PARSERS[field], value, `the metadata ${key}`);
  }
  return policy;
}

/** The wait before another attempt, or nothing when the failure is final. */
export function retryDelayMs(policy: JobPolicy, attempts: number, exitCode?: number): number | undefined {
  if (attempts > (policy.maxRetries ?? 0)) return undefined;
  if (policy.retryOnExitCodes?.length && !policy.retryOnExitCodes.some((code) => code === exitCode)) {
    return undefined;
  }
  const first = policy.retryDelaySeconds ?? DEFAULT_RETRY_DELAY_SECONDS;
  return 1000 * Math.min(first * 2 ** (attempts - 1), Math.max(first, MAX_BACKOFF_SECONDS));
}
