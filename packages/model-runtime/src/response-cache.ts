import { createHash } from "node:crypto";
import { type Tensor, toRaw } from "@pollen-ml/tensor-serialization";
import type { InferRequest, InferResponse } from "./model.js";
import type { ModelStatistics } from "./statistics.js";
import { byteLength, copyOf } from "./tensors.js";

const DEFAULT_MAX_BYTES = 64 * 2 ** 20;
/** Roughly what the key and the objects around a tensor take. */
const OVERHEAD_BYTES = 400;

/** Responses of any number of models, within one size. Those used least recently go first. */
export class ResponseStore {
  readonly #maxBytes: number;
  readonly #entries = new Map<string, { response: InferResponse; bytes: number }>();
  #bytes = 0;

  constructor(maxBytes = DEFAULT_MAX_BYTES) {
    this.#maxBytes = maxBytes;
  }

  get(key: string): InferResponse | undefined {
    const entry = this.#entries.get(key);
    if (entry && this.#entries.delete(key)) this.#entries.set(key, entry);
    return entry?.response;
  }

  set(key: string, response: InferResponse): void {
    const bytes = byteLength(response.outputs) + OVERHEAD_BYTES * (Object.keys(response.outputs).length + 1);
    if (bytes > this.#maxBytes || this.#entries.has(key)) return;
    this.#entries.set(key, { response: copyResponse(response), bytes });
    this.#bytes += bytes;
    for (const [oldest, entry] of this.#entries) {
      if (this.#bytes <= this.#maxBytes) break;
      this.#entries.delete(oldest);
      this.#bytes -= entry.bytes;
    }
  }
}

/** One model's part of a store. Set it as the `cache` of a model whose answers depend on the request alone. */
export class ResponseCache {
  static #generations = 0;
  readonly #store: ResponseStore;
  #generation = ResponseCache.#generations++;

  constructor(store = new ResponseStore()) {
    this.#store = store;
  }

  /** Earlier responses are never served again, and age out. */
  invalidate(): void {
    this.#generation = ResponseCache.#generations++;
  }

  async answer(
    request: InferRequest,
    statistics: ModelStatistics,
    execute: (request: InferRequest) => Promise<InferResponse>,
  ): Promise<InferResponse> {
    const startedAt = performance.now();
    const key = this.#keyOf(request);
    const kept = this.#store.get(key);
    (kept ? statistics.cacheHits : statistics.cacheMisses).add(performance.now() - startedAt);
    // The caller may write to its tensors.
    if (kept) return copyResponse(kept);
    const response = await execute({ ...request, outputs: undefined });
    this.#store.set(key, response);
    return response;
  }

  #keyOf({ inputs, parameters = {} }: InferRequest): string {
    const settings = Object.keys(parameters)
      .sort()
      .map((name) => [name, typeof parameters[name], String(parameters[name])]);
    const hash = createHash("sha256").update(JSON.stringify([this.#generation, settings]));
    for (const name of Object.keys(inputs).sort()) {
      hash.update(JSON.stringify([name, inputs[name].dtype, inputs[name].shape])).update(toRaw(inputs[name]));
    }
    return hash.digest("base64");
  }
}

function copyResponse(response: InferResponse): InferResponse {
  const outputs: Record<string, Tensor> = {};
  for (const name in response.outputs) outputs[name] = copyOf(response.outputs[name]);
  return { outputs, parameters: response.parameters };
}
