import { isLoopback } from "@pollen-ml/http-guard";
import type { JobSubmission, JobSubmissionClient } from "../../client/client.js";
import { hasPackage, putPackage } from "../../client/upload.js";
import type { PackageStore } from "../../packages/package-store.js";
import { PACKAGE_SCHEME } from "../../packages/uri.js";
import { POLICY_PREFIX } from "../../policy-keys.js";
import { outputFolder } from "../../store/folders.js";
import type { Attempt } from "../executor.js";

/** Fixed for an attempt, so that the cluster refuses a second submission of it. */
export const remoteIdOf = ({ job }: Attempt) => `pollen_${job.key}_${job.attempts}`;

/** Hands the job and its packages to the cluster. */
export async function forward(
  attempt: Attempt,
  client: JobSubmissionClient,
  packages: PackageStore,
  signal: AbortSignal,
): Promise<void> {
  const { connection } = client;
  const { id, spec } = attempt.job;
  const { working_dir, py_modules = [], env_vars } = spec.runtimeEnv;
  for (const uri of [working_dir, ...py_modules]) {
    if (!uri) continue;
    // The client would upload a path of this machine. Other URIs are the cluster's to fetch.
    if (/^\w+:\/\//.test(uri) && !uri.startsWith(PACKAGE_SCHEME)) continue;
    const name = uri.slice(PACKAGE_SCHEME.length);
    const { path } = await packages.open(uri, uri === working_dir ? "working_dir" : "py_modules");
    if (!(await hasPackage(connection, name, { signal })))
      await putPackage(connection, name, path, { signal });
  }

  const { CPU, GPU, memory, ...resources } = spec.reserves;
  const labels = Object.entries(spec.metadata).filter(([key]) => !key.startsWith(POLICY_PREFIX));
  const sharesDisk = isLoopback(connection.base.host);
  const variables = {
    ...attempt.variables,
    ...(sharesDisk && { POLLEN_OUTPUT_DIR: outputFolder(attempt.folder) }),
  };
  const submission: JobSubmission = {
    entrypoint: spec.entrypoint,
    submissionId: remoteIdOf(attempt),
    runtimeEnv: { ...spec.runtimeEnv, env_vars: { ...variables, ...env_vars } },
    metadata: { job_name: id, ...Object.fromEntries(labels) },
    entrypointNumCpus: CPU,
    entrypointNumGpus: GPU,
    entrypointMemory: memory,
    entrypointResources: Object.keys(resources).length > 0 ? resources : undefined,
    entrypointLabelSelector: Object.keys(spec.labelSelector).length > 0 ? spec.labelSelector : undefined,
  };
  await client.submitJob(submission, { signal });
}
