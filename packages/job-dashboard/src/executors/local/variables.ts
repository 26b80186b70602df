import { outputFolder } from "../../store/folders.js";
import type { Attempt } from "../executor.js";

/** With these a job could submit jobs, or would take the node's address for a Ray cluster's. */
const WITHHELD = ["RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "RAY_JOB_HEADERS", "RAY_API_SERVER_ADDRESS"];

/** A Ray that a job starts for itself stays on loopback and reports no usage. */
const DEFAULTS = { RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER: "0", RAY_USAGE_STATS_ENABLED: "0" };

/** As in Ray: `$X` and `${X}` are replaced if set, and an unset upper-case `${X}` is empty. */
function expand(value: string, env: NodeJS.ProcessEnv): string {
  return value.replace(/\$(\w+)|\$\{([^}]*)\}/g, (reference, bare, braced) => {
    if (Object.hasOwn(env, bare ?? braced)) return env[bare ?? braced] ?? "";
    return /^[A-Z0-9_]+$/.test(braced ?? "") ? "" : reference;
  });
}

/** The node's environment, then what tells the job about itself, then the job's own variables. */
export function jobVariables({ job, run, folder, variables }: Attempt): NodeJS.ProcessEnv {
  const { runtimeEnv, metadata, reserves } = job.spec;
  const inherited: NodeJS.ProcessEnv = { ...DEFAULTS, ...process.env };
  for (const name of WITHHELD) delete inherited[name];
  if (inherited.RAY_ADDRESS?.startsWith("http")) delete inherited.RAY_ADDRESS;

  const config = { runtime_env: {}, metadata: { job_submission_id: job.id, job_name: job.id, ...metadata } };
  const base = {
    ...inherited,
    ...variables,
    POLLEN_OUTPUT_DIR: outputFolder(folder),
    PYTHONUNBUFFERED: "1",
    RAY_JOB_CONFIG_JSON_ENV_VAR: JSON.stringify(config),
  };
  const own = Object.entries(runtimeEnv.env_vars ?? {}).map(([name, value]) => [name, expand(value, base)]);
  // A job that reserves nothing sees every GPU, as it does in Ray.
  const gpus = Object.keys(reserves).length > 0 && { CUDA_VISIBLE_DEVICES: run.gpus.join(",") };
  return { ...base, ...Object.fromEntries(own), ...gpus };
}
