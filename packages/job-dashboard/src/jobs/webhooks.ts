import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "@pollen-ml/core";
import { send } from "../client/http.js";
import { describeJob } from "./details.js";
import { addEvent, type Job } from "./job.js";

const TIMEOUT_MS = 10_000;
/** The wait before each try. */
const DELAYS_MS = [0, 500, 5000, 30_000, 300_000];

/** Posts the job to the webhooks that it still owes. Those not reached before `signal` aborts stay owed. */
export async function notify(job: Job, signal: AbortSignal, save: () => void): Promise<void> {
  const deliveries = (job.unnotified ?? []).map(async (url) => {
    const problem = await deliver(url, JSON.stringify(describeJob(job)), signal);
    if (problem && signal.aborted) return;
    // The rest of a webhook's URL is often its password.
    const { host } = new URL(url);
    addEvent(job, problem ? `Webhook to ${host} failed: ${problem}` : `Webhook to ${host} delivered`);
    job.unnotified = job.unnotified?.filter((other) => other !== url);
    save();
  });
  await Promise.all(deliveries);
}

async function deliver(url: string, body: string, signal: AbortSignal): Promise<string | undefined> {
  let problem: string | undefined;
  for (const delay of DELAYS_MS) {
    try {
      await sleep(delay, undefined, { signal });
      const headers = { "content-type": "application/json" };
      const response = await send(
        new URL(url),
        { method: "POST", headers, signal, timeout: TIMEOUT_MS },
        body,
      );
      response.destroy();
      const status = response.statusCode as number;
      if (status < 300) return undefined;
      problem = `status ${status}`;
      if (status < 500 && status !== 408 && status !== 429) break;
    } catch (error) {
      problem = messageOf(error);
    }
  }
  return problem;
}
