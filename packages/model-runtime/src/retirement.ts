import { MAX_TIMER_MS, messageOf, PollenError } from "@pollen-ml/core";
import type { Model } from "./model.js";

const isBusy = ({ statistics }: Model) => statistics.inFlight > 0;

export function handOver(outgoing: readonly Model[], heir: Model): void {
  const namesakes = outgoing.filter(({ info }) => info.name === heir.info.name);
  const previous = namesakes.find(({ info }) => info.version === heir.info.version) ?? namesakes[0];
  if (previous) heir.succeed?.(previous);
}

/** A stream may go on for hours, so a busy model is left `draining` and does not hold up the next change. */
export async function retire(slot: { draining?: Promise<unknown> }, models: readonly Model[]): Promise<void> {
  const mustDrain = models.some(isBusy);
  const stopped = Promise.all(models.map((model) => model.stop()));
  if (!mustDrain) return void (await stopped);
  const earlier = slot.draining;
  slot.draining = stopped.catch((error) => process.emitWarning(messageOf(error))).then(() => earlier);
}

export function waitForStop(
  stopped: Promise<unknown>,
  models: readonly Model[],
  timeoutMs: number,
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    function giveUp(): void {
      const names = models.filter(isBusy).map(({ info }) => `'${info.name}'`);
      const message = `${names.join(", ") || "a model"} did not stop within ${timeoutMs / 1000} s`;
      reject(new PollenError("DEADLINE_EXCEEDED", message));
    }
    const timer = timeoutMs <= MAX_TIMER_MS ? setTimeout(giveUp, timeoutMs) : undefined;
    stopped.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
