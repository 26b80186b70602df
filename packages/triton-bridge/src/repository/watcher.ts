import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "@pollen-ml/core";
import type { ModelRegistry } from "@pollen-ml/model-runtime";
import type { ModelRepository } from "./repository.js";

export interface WatchOptions {
  /** 15,000 by default. */
  readonly intervalMs?: number;
  readonly onChange?: (message: string) => void;
  /** `process.emitWarning` by default. */
  readonly onWarning?: (message: string) => void;
}

/** Triton's poll mode: loads the models that appear or change in a repository, and unloads those that go. */
export class RepositoryWatcher {
  readonly #repository: ModelRepository;
  readonly #registry: ModelRegistry;
  readonly #options: WatchOptions;
  readonly #stopping = new AbortController();
  #stamps = new Map<string, string>();
  #polling: Promise<void> | undefined;

  constructor(repository: ModelRepository, registry: ModelRegistry, options: WatchOptions = {}) {
    this.#repository = repository;
    this.#registry = registry;
    this.#options = options;
  }

  /** Takes the files as they are now to be loaded. Call it before loading them, so that no change is missed. */
  async start(): Promise<void> {
    this.#stamps = await this.#repository.stamps();
    this.#polling = this.#poll();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#polling;
  }

  async #poll(): Promise<void> {
    const { intervalMs = 15_000, onChange, onWarning = process.emitWarning } = this.#options;
    const { signal } = this.#stopping;
    const warn = (error: unknown) => void (signal.aborted || onWarning(messageOf(error)));
    while (await sleep(intervalMs, true, { signal }).catch(() => false)) {
      // A repository that cannot be read has not lost its models.
      const stamps = (await this.#repository.stamps().catch(warn)) ?? this.#stamps;
      for (const name of new Set([...this.#stamps.keys(), ...stamps.keys()])) {
        if (signal.aborted || stamps.get(name) === this.#stamps.get(name)) continue;
        const report = (change: string) => () => onChange?.(`${change} '${name}'`);
        if (stamps.has(name)) await this.#registry.load(name, { signal }).then(report("loaded"), warn);
        // An unload lasts as long as the model's last stream.
        else void this.#registry.unload(name).then(report("unloaded"), warn);
      }
      this.#stamps = stamps;
    }
  }
}
