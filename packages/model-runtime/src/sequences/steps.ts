import { invalidArgument } from "@pollen-ml/core";
import type { InferRequest, ModelInfo, SequenceStep } from "../model.js";

/** The number 7 and the string "7" are two sequences. */
export function sequenceKey({ id }: SequenceStep): string {
  return `${typeof id === "string"} ${id}`;
}

export function requireStep({ name }: ModelInfo, { sequence }: InferRequest): SequenceStep {
  if (sequence) return sequence;
  throw invalidArgument(
    `a request to model '${name}' must specify a non-zero or non-empty correlation ID (sequence_id)`,
  );
}

/** Runs the steps of each sequence one after another, in the order that they came. */
export class Turns {
  readonly #tails = new Map<string, Promise<void>>();

  isBusy(key: string): boolean {
    return this.#tails.has(key);
  }

  /** Resolves when the earlier steps have left, with the function that lets the next one go. */
  async enter(key: string): Promise<() => void> {
    const previous = this.#tails.get(key);
    let release: () => void;
    const tail = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.#tails.set(key, tail);
    await previous;
    return () => {
      if (this.#tails.get(key) === tail) this.#tails.delete(key);
      release();
    };
  }
}
