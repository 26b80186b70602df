import { setTimeout as sleep } from "node:timers/promises";
import { PollenError } from "@pollen-ml/core";
import type { ModelRegistry } from "@pollen-ml/model-runtime";

const MAX_STOP_MS = 15_000;
/** For the steps of the stop that follow. */
const EXIT_DELAY_MS = 1000;

/** Call when no caller is left. A model that never answers would otherwise keep the process alive for ever. */
export async function stopModels(registry: ModelRegistry): Promise<void> {
  const models = registry.localModels();
  const isLate = await Promise.race([registry.stop(), sleep(MAX_STOP_MS, true, { ref: false })]);
  if (!isLate) return;
  setTimeout(() => process.exit(1), EXIT_DELAY_MS).unref();
  const busy = models.filter(({ statistics }) => statistics.inFlight > 0).map(({ info }) => `'${info.name}'`);
  throw new PollenError(
    "DEADLINE_EXCEEDED",
    `${busy.join(", ") || "a model"} did not stop within ${MAX_STOP_MS / 1000} s; exiting all the same`,
  );
}
