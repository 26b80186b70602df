import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf, PollenError } from "@pollen-ml/core";
import { EnsembleModel } from "./ensemble/ensemble-model.js";
import type { Model } from "./model.js";
import type { ComputePool } from "./pool/compute-pool.js";
import type { ModelRegistry } from "./registry.js";

const MAX_WAITING_REQUESTS = 1024;
/** One request is always admitted. */
const MAX_WAITING_BYTES = 256 * 2 ** 20;

/**
 * Loads a model when it is first asked for. To stay within the pool's memory it unloads those that it
 * loaded earlier, the least recently used first. Set it as the `loader` of its registry.
 */
export class OnDemandLoader {
  readonly #registry: ModelRegistry;
  readonly #pool: ComputePool;
  readonly #loading = new Map<string, Promise<void>>();
  /** When each of its models was loaded. */
  readonly #loaded = new Map<string, number>();
  #waiting = 0;
  #waitingBytes = 0;
  /** For the models that are loading, which the pool does not count yet. */
  #reservedBytes = 0;
  #eviction: Promise<void> = Promise.resolve();

  constructor(registry: ModelRegistry, pool: ComputePool) {
    this.#registry = registry;
    this.#pool = pool;
  }

  /** Does nothing for a name that no source offers. */
  async load(name: string, requestBytes = 0): Promise<void> {
    const isHeavy = this.#waitingBytes > 0 && this.#waitingBytes + requestBytes > MAX_WAITING_BYTES;
    if (this.#waiting >= MAX_WAITING_REQUESTS || (isHeavy && requestBytes > 0)) {
      const waiting = `${this.#waiting} requests of ${this.#waitingBytes} bytes`;
      throw new PollenError("UNAVAILABLE", `${waiting} already wait for models to load`);
    }
    const loading = this.#loading.get(name) ?? this.#open(name).finally(() => this.#loading.delete(name));
    this.#loading.set(name, loading);
    this.#waiting++;
    this.#waitingBytes += requestBytes;
    try {
      await loading;
    } finally {
      this.#waiting--;
      this.#waitingBytes -= requestBytes;
    }
  }

  async #open(name: string): Promise<void> {
    const [source] = await this.#registry.sourcesOf(name);
    if (!source) return;
    const bytes = (await source.sizeOf?.(name)) ?? 0;
    this.#reservedBytes += bytes;
    try {
      await this.#makeRoom(name, this.#reservedBytes);
      await this.#registry.load(name, { optional: true });
    } finally {
      this.#reservedBytes -= bytes;
    }
    this.#loaded.set(name, performance.now());
    // Only now is its real size known.
    void this.#makeRoom(name, 0);
  }

  #makeRoom(kept: string, bytes: number): Promise<void> {
    this.#eviction = this.#eviction.then(async () => {
      // Whoever was just handed a model gets to call it first, and unloading then waits for that call.
      for (await nextTurn(); this.#pool.freeBytes < bytes; await nextTurn()) {
        const name = this.#leastNeeded(kept);
        if (name === undefined) return;
        this.#loaded.delete(name);
        await this.#registry.unload(name).catch((error) => process.emitWarning(messageOf(error)));
      }
    });
    return this.#eviction;
  }

  #leastNeeded(kept: string): string | undefined {
    // Waiting for the end of a stream would hold up every other load.
    const isStreaming = ({ info, statistics }: Model) => info.decoupled && statistics.inFlight > 0;
    const isEvictable = (model: Model) =>
      !(model.openSequences || isStreaming(model) || model instanceof EnsembleModel);
    const lastUse = ({ statistics }: Model) =>
      statistics.inFlight > 0 ? performance.now() : (statistics.lastRequestAt ?? 0);
    const candidates = [...this.#loaded]
      .map(([name, loadedAt]) => ({ name, loadedAt, models: this.#registry.versions(name) }))
      .filter(({ name, models }) => name !== kept && models.every(isEvictable))
      .map(({ name, loadedAt, models }) => ({ name, usedAt: Math.max(loadedAt, ...models.map(lastUse)) }));
    return candidates.sort((a, b) => a.usedAt - b.usedAt)[0]?.name;
  }
}
