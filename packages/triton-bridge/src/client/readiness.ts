import { setTimeout as sleep } from "node:timers/promises";
import type { ErrorCode } from "@pollen-ml/core";
import type { ModelId } from "../protocol/messages.js";
import {
  ClientTimeoutError,
  ConnectionError,
  InferenceServerError,
  ModelUnavailableError,
} from "./errors.js";
import type { CallLimits, PendingCalls } from "./pending-calls.js";
import type { Call, Probe } from "./transport.js";

const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 1000;
/** How servers say "not yet". Any other refusal, such as of a token, ends the wait. */
const NOT_READY_CODES: ReadonlySet<ErrorCode> = new Set(["INVALID_ARGUMENT", "NOT_FOUND", "UNAVAILABLE"]);

export interface Wait {
  readonly url: string;
  readonly model: ModelId;
  /** The checks that must pass, in order. */
  readonly probes: readonly Probe[];
  readonly ask: (probe: Probe) => Call<boolean>;
  readonly timeoutMs: number;
  readonly signal: AbortSignal | undefined;
}

interface Obstacle {
  readonly probe?: Probe;
  readonly description: string;
}

/** The answer to a probe, which a server may give as a refusal. */
export function passes(probe: Promise<boolean>): Promise<boolean> {
  return probe.catch((error) => {
    if (error instanceof InferenceServerError && NOT_READY_CODES.has(error.code)) return false;
    throw error;
  });
}

/** Polls until every probe passes. A timeout says what was last in the way. */
export async function waitUntilReady(calls: PendingCalls, wait: Wait): Promise<void> {
  const { url, model, timeoutMs, signal } = wait;
  const descriptions: Record<Probe, string> = {
    live: `the server at ${url} is not live`,
    ready: `the server at ${url} is not ready`,
    model: `model '${model.name}'${model.version && ` version ${model.version}`} is not ready at ${url}`,
  };
  let last: Obstacle = { description: `no answer from ${url}` };

  async function findObstacle(limits: CallLimits): Promise<Obstacle | undefined> {
    for (const probe of wait.probes) {
      try {
        if (await passes(calls.run(() => wait.ask(probe), limits))) continue;
      } catch (error) {
        if (error instanceof ConnectionError && error.transient) return { description: error.message };
        throw error;
      }
      return { probe, description: descriptions[probe] };
    }
    return undefined;
  }

  async function poll(stop: AbortSignal): Promise<void> {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
      const obstacle = await findObstacle({ timeoutMs: Infinity, signal: stop, subject: "a probe" });
      if (!obstacle) return;
      last = obstacle;
      await sleep(pauseMs, undefined, { signal: stop });
    }
  }

  const controller = new AbortController();
  try {
    const start = () => ({ result: poll(controller.signal), cancel: () => controller.abort() });
    await calls.run(start, { timeoutMs, signal, subject: "waiting" });
  } catch (error) {
    if (!(error instanceof ClientTimeoutError)) throw error;
    const TimeoutClass = last.probe === "model" ? ModelUnavailableError : ClientTimeoutError;
    throw new TimeoutClass(`${error.message}: ${last.description}`);
  }
}
