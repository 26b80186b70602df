import { PollenError } from "@pollen-ml/core";
import {
  type BatchRunner,
  type InferRequest,
  type InferResponse,
  type SessionGroup,
  splitRows,
} from "@pollen-ml/model-runtime";
import { Tensor } from "@pollen-ml/tensor-serialization";
import { advanceClocks, type Part } from "./batch-plan.js";
import type { Sequence } from "./template.js";

export type Sessions = Pick<SessionGroup, "signature" | "freeSlots" | "onSlotFreed" | "run" | "close">;

/** The value of each input that a graph may have, at one of a text's positions. */
const INPUTS: Readonly<Record<string, (sequence: Sequence, position: number) => number>> = {
  input_ids: ({ ids }, position) => ids[position],
  attention_mask: () => 1,
  token_type_ids: ({ typeIds }, position) => typeIds[position],
  position_ids: (_, position) => position,
};

/** Pads the scheduler's batches of parts and runs them on ONNX Runtime. */
export class SequenceRunner implements BatchRunner {
  /** Tokens run so far, and the positions that they filled once padded. */
  readonly usage = { tokens: 0, positions: 0 };
  readonly #sessions: Sessions;
  readonly #output: string;

  constructor(sessions: Sessions, output: string) {
    for (const { name, dtype } of sessions.signature.inputs) {
      if (!Object.hasOwn(INPUTS, name) || (dtype !== "INT64" && dtype !== "INT32")) {
        throw new PollenError(
          "UNSUPPORTED",
          `the ONNX graph needs the ${dtype} input '${name}', which text does not give`,
        );
      }
    }
    if (!sessions.signature.inputs.some(({ name }) => name === "attention_mask")) {
      throw new PollenError(
        "UNSUPPORTED",
        "the ONNX graph has no 'attention_mask' input, so padding would change its results",
      );
    }
    this.#sessions = sessions;
    this.#output = output;
  }

  get freeSlots(): number {
    return this.#sessions.freeSlots;
  }

  set onSlotFreed(listener: (() => void) | undefined) {
    this.#sessions.onSlotFreed = listener;
  }

  async run(requests: readonly InferRequest[], crowded: boolean): Promise<InferResponse[]> {
    const parts = requests as readonly Part[];
    advanceClocks(parts);
    const sequences = parts.flatMap((part) => part.sequences);
    const longest = sequences.reduce((length, { ids }) => Math.max(length, ids.length), 0);
    this.usage.positions += sequences.length * longest;
    for (const { tokens } of parts) this.usage.tokens += tokens;

    const inputs: Record<string, Tensor> = {};
    for (const { name, dtype } of this.#sessions.signature.inputs) {
      inputs[name] = padded(dtype === "INT64", sequences, longest, INPUTS[name]);
    }
    const outputs = await this.#sessions.run(inputs, crowded, { outputs: [this.#output], disposable: true });
    return splitRows(
      outputs,
      parts.map(({ rows }) => rows.length),
    ).map((outputs) => ({ outputs }));
  }

  stop(): Promise<void> {
    return this.#sessions.close();
  }
}

function padded(
  wide: boolean,
  sequences: readonly Sequence[],
  length: number,
  valueAt: (sequence: Sequence, position: number) => number,
): Tensor {
  // Filling the low half of each 64-bit element spares a BigInt for every token.
  const step = wide ? 2 : 1;
  const words = new Int32Array(sequences.length * length * step);
  for (const [row, sequence] of sequences.entries()) {
    for (let position = 0; position < sequence.ids.length; position++) {
      words[(row * length + position) * step] = valueAt(sequence, position);
    }
  }
  const shape = [sequences.length, length];
  return wide
    ? new Tensor("INT64", shape, new BigInt64Array(words.buffer))
    : new Tensor("INT32", shape, words);
}
