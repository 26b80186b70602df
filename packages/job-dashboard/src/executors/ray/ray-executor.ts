import { setTimeout as sleep } from "node:timers/promises";
import { type ErrorCode, messageOf, PollenError } from "@pollen-ml/core";
import { isTerminal, type JobDetails } from "../../api.js";
import { JobSubmissionClient } from "../../client/client.js";
import { parseAddress } from "../../client/connection.js";
import type { RayOptions } from "../../jobs/options.js";
import {
  type Attempt,
  type ErrorType,
  type Executor,
  type ExecutorContext,
  failure,
  logFailure,
  type Outcome,
  stopped,
} from "../executor.js";
import { findLocalCluster } from "./find-cluster.js";
import { completeRemoteLog, copyRemoteLog } from "./remote-log.js";
import { forward, remoteIdOf } from "./submission.js";

export const RAY_PREFIX = "ray:";

const POLL_MS = 250;
/** How long a cluster that has one of our jobs may be out of reach before the job counts as lost. */
const PATIENCE_MS = 600_000;

const hasCode = (error: unknown, code: ErrorCode) => error instanceof PollenError && error.code === code;

/** Forwards jobs to a Ray cluster, which is first contacted when a job needs it. */
export class RayExecutor implements Executor {
  readonly name: string;
  readonly #context: ExecutorContext;
  readonly #options: RayOptions;

  constructor(context: ExecutorContext, options: RayOptions) {
    this.name =
      RAY_PREFIX + (options.address === "auto" ? "auto" : withoutPassword(parseAddress(options.address)));
    this.#context = context;
    this.#options = options;
  }

  async run(attempt: Attempt): Promise<Outcome> {
    const { detach } = attempt;
    /** Once the cluster may have the job, giving up on it could leave it running unseen. */
    let mayBeThere = attempt.resumed;
    let isThere = !!attempt.run.startedAt;
    let lastContact = Date.now();
    for (;;) {
      try {
        if (attempt.stop.aborted && !mayBeThere) return stopped();
        const client = await this.#connect(detach);
        if (!isThere && !attempt.stop.aborted) {
          mayBeThere = true;
          await forward(attempt, client, this.#context.packages, detach).catch((error) => {
            if (!hasCode(error, "ALREADY_EXISTS")) throw error;
          });
          isThere = true;
        }
        return await this.#follow(attempt, client, () => {
          lastContact = Date.now();
        });
      } catch (error) {
        detach.throwIfAborted();
        const isPassing = hasCode(error, "UNAVAILABLE") || (isThere && hasCode(error, "INTERNAL"));
        if (!mayBeThere || !isPassing || Date.now() > lastContact + PATIENCE_MS) {
          if (attempt.stop.aborted && hasCode(error, "NOT_FOUND")) return stopped();
          return isThere
            ? failure("JOB_SUPERVISOR_ACTOR_DIED", `Job was lost on the Ray cluster: ${messageOf(error)}`)
            : failure(
                "JOB_SUPERVISOR_ACTOR_START_FAILURE",
                `Job could not be sent to Ray: ${messageOf(error)}`,
              );
        }
        attempt.onProgress(`The Ray cluster is out of reach: ${messageOf(error)}`);
        await sleep(4 * POLL_MS, undefined, { signal: detach });
      }
    }
  }

  close(): void {}

  async #connect(signal: AbortSignal): Promise<JobSubmissionClient> {
    const address = this.#options.address === "auto" ? await findLocalCluster() : this.#options.address;
    // A cluster without authentication refuses a token, and one from before Ray 2.52 lacks this route.
    const { authentication_mode: mode } = await new JobSubmissionClient(address, { token: null }).connection
      .json<{ authentication_mode: string }>("GET", "api/authentication_mode", { signal })
      .catch((error) => {
        if (hasCode(error, "UNAVAILABLE")) throw error;
        return { authentication_mode: hasCode(error, "NOT_FOUND") ? "disabled" : "token" };
      });
    const client = new JobSubmissionClient(address, {
      token: mode === "disabled" ? null : this.#options.token,
    });
    if ((await client.getVersion({ signal })).session_name === this.#context.sessionName) {
      throw new PollenError("FAILED_PRECONDITION", `${address} is this node's own dashboard`);
    }
    return client;
  }

  async #follow(attempt: Attempt, client: JobSubmissionClient, onContact: () => void): Promise<Outcome> {
    const id = remoteIdOf(attempt);
    const { detach: signal, stop } = attempt;
    const leave = new AbortController();
    const abort = () => leave.abort();
    signal.addEventListener("abort", abort);
    const messages = client.tailJobLogs(id, { signal: leave.signal });
    let logError: unknown;
    const onLogError = (error: unknown) => {
      logError = error;
    };
    const { logLimits } = this.#context;
    const copied = copyRemoteLog(messages, attempt, logLimits).catch(onLogError);
    try {
      for (;;) {
        const job = await client.getJobInfo(id, { signal });
        onContact();
        if (job.status === "RUNNING" || job.driver_exit_code !== null) attempt.onStarted(Date.now());
        if (isTerminal(job.status)) {
          await copied;
          if (!logError) await completeRemoteLog(client.connection, attempt, logLimits).catch(onLogError);
        } else if (job.message) attempt.onProgress(job.message);
        // The cluster's errors mean a broken connection. Any other is our own disk's.
        if (logError instanceof PollenError || signal.aborted) throw logError;
        if (isTerminal(job.status)) return logError ? logFailure(logError) : outcomeOf(job);
        // Ray ignores a stop while a job is pending, so it is repeated.
        if (stop.aborted || logError) await client.stopJob(id, { signal });
        await sleep(POLL_MS, undefined, { signal });
      }
    } finally {
      signal.removeEventListener("abort", abort);
      abort();
      await copied;
    }
  }
}

function withoutPassword({ origin, pathname }: URL): string {
  return origin + pathname.replace(/\/$/, "");
}

function outcomeOf({ status, driver_exit_code: code, error_type, message }: JobDetails): Outcome {
  if (status === "STOPPED") return stopped();
  if (status === "SUCCEEDED" || code) return { kind: "exited", code: code ?? 0, at: Date.now() };
  return failure(
    (error_type ?? "JOB_SUPERVISOR_ACTOR_UNKNOWN_FAILURE") as ErrorType,
    message ?? "Job failed on Ray.",
  );
}
