import { type SequenceStep, sequenceKey, Turns } from "@pollen-ml/model-runtime";
import type { Replica } from "./replica.js";

/** Where a sequence's state is. */
export interface Pin {
  replica: Replica | undefined;
}

export interface Turn {
  readonly pin: Pin;
  /** Lets the next step go. */
  leave(): void;
}

/** Past this, the sequence that has been idle for longest is forgotten. Callers do abandon them. */
const MAX_SEQUENCES = 100_000;

/** Keeps each sequence with its replica, and its steps in order. */
export class Sequences {
  readonly #pins = new Map<string, Pin>();
  readonly #turns = new Turns();

  /** Resolves when the sequence's earlier steps have ended. */
  async enter(step: SequenceStep): Promise<Turn> {
    const key = sequenceKey(step);
    const release = await this.#turns.enter(key);
    const pin = this.#pins.get(key) ?? { replica: undefined };
    this.#pins.delete(key);
    const leave = () => {
      if (pin.replica && !step.end) this.#pins.set(key, pin);
      if (this.#pins.size > MAX_SEQUENCES) this.#pins.delete(this.#pins.keys().next().value as string);
      release();
    };
    return { pin, leave };
  }
}
