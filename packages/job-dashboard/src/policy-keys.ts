/** What Ray lacks. It travels in a job's metadata, which Ray's own CLI and SDK can send. */
export interface JobPolicy {
  /** Higher starts first. 0 by default. */
  priority?: number;
  maxRetries?: number;
  /** The wait before the first retry, which doubles with each further one. */
  retryDelaySeconds?: number;
  /** Retry only after these exit codes. */
  retryOnExitCodes?: number[];
  /** The longest that one attempt may run. */
  timeoutSeconds?: number;
  webhook?: string;
  /** Variables of `env_vars` to mask, besides those whose names look secret. */
  secrets?: string[];
  /** Also keep stdout and stderr apart. Their order in the joint log is then approximate. */
  separateStderr?: boolean;
}

export const POLICY_PREFIX = "pollen.";

export const POLICY_KEYS: Readonly<Record<keyof JobPolicy, string>> = {
  priority: "pollen.priority",
  maxRetries: "pollen.max_retries",
  retryDelaySeconds: "pollen.retry_delay_s",
  retryOnExitCodes: "pollen.retry_on",
  timeoutSeconds: "pollen.timeout_s",
  webhook: "pollen.webhook",
  secrets: "pollen.secrets",
  separateStderr: "pollen.separate_stderr",
};

export function policyToMetadata(policy: JobPolicy): Record<string, string> {
  const metadata: Record<string, string> = {};
  for (const [field, key] of Object.entries(POLICY_KEYS)) {
    const value = policy[field as keyof JobPolicy];
    if (value !== undefined) metadata[key] = String(value);
  }
  return metadata;
}
