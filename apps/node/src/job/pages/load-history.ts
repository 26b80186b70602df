import type { Model } from "@pollen-ml/model-runtime";
import type { LoadSample } from "./api.js";

export const SAMPLE_INTERVAL_MS = 1000;
const KEPT_SAMPLES = 300;

interface Totals {
  readonly at: number;
  readonly requests: number;
  readonly latencyMs: number;
  readonly rows: number;
  readonly batches: number;
}

const NOTHING = { requests: 0, latencyMs: 0, rows: 0, batches: 0 };

const mean = (sum: number, count: number) => (count > 0 ? sum / count : null);

/** The last five minutes of each model's statistics, so that a page has its plots as soon as it opens. */
export class LoadHistory {
  readonly #totals = new WeakMap<Model, Totals[]>();

  record(models: readonly Model[], at = Date.now()): void {
    for (const model of models) {
      const { success, failure, inferenceCount, executionCount } = model.statistics;
      // A model that is new here has loaded since the last sample.
      const history = this.#totals.get(model) ?? [{ ...NOTHING, at: at - SAMPLE_INTERVAL_MS }];
      // A plot needs its times in order, also after the clock is set back.
      if (at <= (history.at(-1)?.at ?? 0)) history.length = 0;
      history.push({
        at,
        requests: success.count + failure.count,
        latencyMs: success.totalMs + failure.totalMs,
        rows: inferenceCount,
        batches: executionCount,
      });
      if (history.length > KEPT_SAMPLES + 1) history.shift();
      this.#totals.set(model, history);
    }
  }

  samplesOf(model: Model): LoadSample[] {
    const history = this.#totals.get(model) ?? [];
    return history.slice(1).map((now, index) => {
      const gain = (name: keyof Totals) => now[name] - history[index][name];
      return [
        now.at,
        (1000 * gain("requests")) / gain("at"),
        mean(gain("latencyMs"), gain("requests")),
        mean(gain("rows"), gain("batches")),
      ];
    });
  }
}
