import type { JobManagerOptions } from "../jobs/options.js";
import type { Executor, ExecutorContext } from "./executor.js";
import { LOCAL, LocalExecutor } from "./local/local-executor.js";
import { RAY_PREFIX, RayExecutor } from "./ray/ray-executor.js";

/** The executor of new attempts, and those of attempts that began before a restart with other settings. */
export class Executors {
  readonly current: Executor;
  readonly #context: ExecutorContext;
  readonly #byName = new Map<string, Executor>();

  constructor(context: ExecutorContext, { local, ray }: Pick<JobManagerOptions, "local" | "ray">) {
    this.#context = context;
    this.current = ray ? new RayExecutor(context, ray) : new LocalExecutor(context, local);
    this.#byName.set(this.current.name, this.current);
  }

  named(name: string): Executor {
    const executor =
      this.#byName.get(name) ??
      (name === LOCAL
        ? new LocalExecutor(this.#context)
        : new RayExecutor(this.#context, { address: name.slice(RAY_PREFIX.length) }));
    this.#byName.set(name, executor);
    return executor;
  }

  close(): void {
    for (const executor of this.#byName.values()) executor.close();
  }
}
