import { randomUUID } from "node:crypto";
import { toPollenError } from "@pollen-ml/core";
import { modelId, type Offer } from "@pollen-ml/dust-client";
import { byteLength, type InferRequest, type Model } from "@pollen-ml/model-runtime";

/** A model's fingerprint, and the parts that it had when that was taken. */
interface Content extends Pick<Model, "parts"> {
  readonly fingerprint: string | undefined;
}

const FAILURES_BEFORE_CHECK = 5;
const RECHECK_MS = 2000;
const MAX_CANARY_BYTES = 2 ** 20;

/**
 * A model on offer, and whether it works. After failures in a row it is given a request that once succeeded,
 * and only if that fails too is it unhealthy. So no caller can withdraw a model by sending bad input.
 */
export class ServedModel {
  readonly model: Model;
  readonly offer: Offer;
  readonly id: string;
  healthy = true;
  readonly #parts: Model["parts"];
  readonly #onHealthChange: () => void;
  #canary: InferRequest | undefined;
  #failures = 0;
  #checking = false;
  #stopped = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(model: Model, { fingerprint, parts }: Content, onHealthChange: () => void) {
    this.model = model;
    // What cannot be shown to be the same as another model is taken to differ from all.
    this.offer = { fingerprint: fingerprint ?? randomUUID(), info: JSON.stringify(model.info) };
    this.id = modelId(this.offer);
    this.#parts = fingerprint === undefined ? undefined : parts;
    this.#onHealthChange = onHealthChange;
  }

  /** A step of the ensemble has been replaced, so its answers may no longer be those of its replicas. */
  get outdated(): boolean {
    return this.#parts?.some((part, index) => part !== this.model.parts?.[index]) ?? false;
  }

  succeeded({ inputs, parameters, outputs }: InferRequest): void {
    this.#failures = 0;
    if (this.#canary || this.model.info.stateful) return;
    if (byteLength(inputs) <= MAX_CANARY_BYTES) this.#canary = { inputs, parameters, outputs, placed: true };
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
