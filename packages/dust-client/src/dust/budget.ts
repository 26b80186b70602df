import { invalidArgument } from "@pollen-ml/core";

const MINUTE_MS = 60_000;

/** An allowance of dust that refills steadily and holds one minute's worth at most. */
export class Budget {
  readonly perMinute: number;
  #left: number;
  #refilledAt = performance.now();

  constructor(perMinute: number) {
    this.perMinute = requireAmount("a budget", perMinute);
    this.#left = perMinute;
  }

  get left(): number {
    const now = performance.now();
    this.giveBack(((now - this.#refilledAt) * this.perMinute) / MINUTE_MS);
    this.#refilledAt = now;
    return this.#left;
  }

  /** Takes as much of `wanted` as is left. */
  take(wanted: number): number {
    const taken = Math.min(wanted, this.left);
    this.#left -= taken;
    return taken;
  }

  giveBack(amount: number): void {
    this.#left = Math.min(this.perMinute, this.#left + amount);
  }
}

export function requireAmount(subject: string, value: number): number {
  if (Number.isFinite(value) && value >= 0) return value;
  throw invalidArgument(`${subject} must be a finite number of at least 0, not ${value}`);
}
