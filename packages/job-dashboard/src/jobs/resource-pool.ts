import type { Resources } from "../api.js";

/** What one machine offers to jobs. */
export interface Capacity {
  /** `CPU`, `memory` and custom resources. */
  readonly amounts: Resources;
  /** The ids that CUDA knows the GPUs by. */
  readonly gpus: readonly string[];
}

/** Sums of fractions such as 0.1 are not exact. */
const TOLERANCE = 1e-9;

/** What is free of a capacity. Without a capacity, everything fits. */
export class ResourcePool {
  readonly capacity: Resources | undefined;
  readonly #reserved = new Map<string, number>();
  readonly #gpuLoad: Map<string, number>;

  constructor(capacity: Capacity | undefined) {
    this.capacity = capacity && { ...capacity.amounts, GPU: capacity.gpus.length };
    this.#gpuLoad = new Map(capacity?.gpus.map((id) => [id, 0]));
  }

  get reserved(): Resources {
    return Object.fromEntries([...this.#reserved].filter(([, amount]) => amount > TOLERANCE));
  }

  /** Names what the machine could not give even when idle. */
  neverFits(needs: Resources): string | undefined {
    const name = Object.keys(needs).find((resource) => needs[resource] > this.#total(resource));
    return name && `it reserves ${needs[name]} ${name} and this node has ${this.#total(name)}`;
  }

  /** The resources that are short once `promised` is set aside for jobs further ahead. */
  shortOf(needs: Resources, promised: ReadonlyMap<string, number>): string[] {
    return Object.keys(needs).filter((name) => {
      const taken = (this.#reserved.get(name) ?? 0) + (promised.get(name) ?? 0);
      if (taken + needs[name] > this.#total(name) + TOLERANCE) return true;
      return name === "GPU" && !!this.capacity && this.pickGpus(needs).length < Math.ceil(needs.GPU);
    });
  }

  /** Fractions go to the fullest GPU with room, which keeps whole ones free. */
  pickGpus({ GPU = 0 }: Resources): string[] {
    return [...this.#gpuLoad]
      .filter(([, load]) => load + Math.min(GPU, 1) <= 1 + TOLERANCE)
      .sort(([, a], [, b]) => b - a)
      .slice(0, Math.ceil(GPU))
      .map(([id]) => id);
  }

  /** Takes with a sign of 1 and gives back with -1. */
  change(sign: 1 | -1, needs: Resources, gpus: readonly string[]): void {
    for (const [name, amount] of Object.entries(needs)) {
      this.#reserved.set(name, (this.#reserved.get(name) ?? 0) + sign * amount);
    }
    for (const id of gpus) {
      const load = this.#gpuLoad.get(id);
      if (load !== undefined) this.#gpuLoad.set(id, load + sign * Math.min(needs.GPU, 1));
    }
  }

  #total(name: string): number {
    if (!this.capacity) return Number.POSITIVE_INFINITY;
    return Object.hasOwn(this.capacity, name) ? this.capacity[name] : 0;
  }
}
