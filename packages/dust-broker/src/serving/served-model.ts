import { toPollenError } from "@pollen-ml/core";
import type { Offer } from "@pollen-ml/dust-client";
import type { InferRequest, Model } from "@pollen-ml/model-runtime";

const FAILURES_BEFORE_CHECK = 5;
const RECHECK_MS = 2000;
const MAX_CANARY_ELEMENTS = 2 ** 18;

/**
 * A model on offer, and whether it works. After failures in a row it is given a request that once succeeded,
 * and only if that fails too is it unhealthy. So no caller can withdraw a model by sending bad input.
 */
export class ServedModel {
  readonly model: Model;
  readonly offer: Offer;
  healthy = true;
  readonly #onHealthChange: () => void;
  #canary: InferRequest | undefined;
  #failures = 0;
  #checking = false;
  #stopped = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(model: Model, offer: Offer, onHealthChange: () => void) {
    this.model = model;
    this.offer = offer;
    this.#onHealthChange = onHealthChange;
  }

  succeeded({ inputs, parameters, outputs }: InferRequest): void {
    this.#failures = 0;
    if (this.#canary || this.model.info.stateful) return;
    if (Object.values(inputs).every(({ data }) => data.length <= MAX_CANARY_ELEMENTS))
      this.#canary = { inputs, parameters, outputs, placed: true };
  }

  failed(error: unknown): void {
    if (toPollenError(error).code !== "INTERNAL" || ++this.#failures < FAILURES_BEFORE_CHECK) return;
    if (this.healthy && !this.#checking) void this.#check();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  async #check(): Promise<void> {
    if (!this.#canary) return;
    this.#checking = true;
    let healthy = true;
    try {
      for await (const _ of this.model.stream(this.#canary));
    } catch (error) {
      healthy = this.healthy && toPollenError(error).code !== "INTERNAL";
    }
    this.#checking = false;
    this.#failures = 0;
    if (this.#stopped) return;
    if (!healthy) this.#timer = setTimeout(() => void this.#check(), RECHECK_MS).unref();
    if (healthy === this.healthy) return;
    this.healthy = healthy;
    this.#onHealthChange();
  }
}
