import { invalidArgument } from "@pollen-ml/core";
import type { JobSubmission } from "@pollen-ml/job-dashboard/client";
import { shellQuote } from "../cli/shell.js";

export interface SubmitFlags {
  readonly id?: string;
  readonly workingDir?: string;
  readonly exclude?: string[];
  readonly pyModule?: string[];
  readonly pip?: string[];
  readonly env?: string[];
  readonly secret?: string[];
  readonly metadata?: Record<string, string>;
  readonly cpus?: number;
  readonly gpus?: number;
  readonly memory?: number;
  readonly resource?: Record<string, number>;
  readonly priority?: number;
  readonly retries?: number;
  readonly retryDelay?: number;
  readonly retryOn?: number[];
  readonly timeout?: number;
  readonly webhook?: string;
}

function variable(text: string): [name: string, value: string] {
  const [name, value = process.env[name]] = text.split(/=(.*)/s);
  if (value === undefined) throw invalidArgument(`${name} is not set here; write ${name}=VALUE`);
  return [name, value];
}

/** One word is a shell command. Several are a program and its arguments, and reach it as they were typed. */
function entrypointOf(words: readonly string[]): string {
  if (words.length === 1) return words[0];
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : shellQuote(word))).join(" ");
}

export function submissionOf(words: readonly string[], flags: SubmitFlags): JobSubmission {
  const secrets = flags.secret?.map(variable);
  const variables = [...(flags.env?.map(variable) ?? []), ...(secrets ?? [])];
  return {
    entrypoint: entrypointOf(words),
    submissionId: flags.id,
    runtimeEnv: {
      working_dir: flags.workingDir,
      excludes: flags.exclude,
      py_modules: flags.pyModule,
      pip: flags.pip && { packages: flags.pip, pip_check: false },
      env_vars: variables.length > 0 ? Object.fromEntries(variables) : undefined,
    },
    metadata: flags.metadata,
    entrypointNumCpus: flags.cpus,
    entrypointNumGpus: flags.gpus,
    entrypointMemory: flags.memory,
    entrypointResources: flags.resource,
    priority: flags.priority,
    maxRetries: flags.retries,
    retryDelaySeconds: flags.retryDelay,
    retryOnExitCodes: flags.retryOn,
    timeoutSeconds: flags.timeout,
    webhook: flags.webhook,
    secrets: secrets?.map(([name]) => name),
  };
}
