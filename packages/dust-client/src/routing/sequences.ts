import type { SequenceStep } from "@pollen-ml/model-runtime";
import type { Replica } from "./replica.js";

/** Where a sequence's state is. */
export interface Pin {
  replica: Replica | undefined;
  /** Its latest step. */
  tail: Promise<void> | undefined;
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

  /** Resolves when the sequence's earlier steps have ended. */
  async enter({ id, end }: SequenceStep): Promise<Turn> {
    const key = `${typeof id === "string"} ${id}`;
    const pin = this.#pins.get(key) ?? { replica: undefined, tail: undefined };
    this.#pins.delete(key);
    this.#pins.set(key, pin);
    if (this.#pins.size > MAX_SEQUENCES) this.#pins.delete(this.#pins.keys().next().value as string);

    const previous = pin.tail;
    let release: () => void;
    const tail = new Promise<void>((resolve) => {
      release = resolve;
    });
    pin.tail = tail;
    await previous;
    const leave = () => {
      if (end) pin.replica = undefined;
      if (!pin.replica && pin.tail === tail) this.#pins.delete(key);
      release();
    };
    return { pin, leave };
  }
}
