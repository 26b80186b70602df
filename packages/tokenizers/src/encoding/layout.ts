import { countSpecialTokens, type Slot } from "../post-processors/post-processor.js";
import type { EncodedSequence } from "./encoded-sequence.js";
import { keptLengths, keptWindow, overflowWindows, type Truncation } from "./truncation.js";

/** A filled slot: all of its special tokens, or a window of a sequence. */
export interface Run {
  readonly slot: Slot;
  /** Absent for special tokens. */
  readonly sequence: EncodedSequence | undefined;
  readonly ids: Uint32Array;
  readonly start: number;
  readonly end: number;
  readonly typeId: number;
}

export function fillSlots(
  slots: readonly Slot[],
  sequences: EncodedSequence[],
  truncation: Truncation | null,
): Run[] {
  const kept =
    truncation &&
    keptLengths(
      truncation,
      countSpecialTokens(slots),
      sequences.map(({ ids }) => ids.length),
    );
  return slots.map((slot): Run => {
    const { content, typeId } = slot;
    if (typeof content !== "number") {
      return { slot, sequence: undefined, ids: content.ids, start: 0, end: content.ids.length, typeId };
    }
    const sequence = sequences[content];
    const { ids } = sequence;
    if (!kept) return { slot, sequence, ids, start: 0, end: ids.length, typeId };
    const [start, end] = keptWindow(ids.length, kept[content], truncation.direction);
    return { slot, sequence, ids, start, end, typeId };
  });
}

/** Every other choice of a window for each sequence, in upstream's order. */
export function overflowOf(runs: readonly Run[], truncation: Truncation): Run[][] {
  let choices: Run[][] = [];
  for (const [index, run] of runs.entries()) {
    const windows = overflowWindows(run.ids.length, run.end - run.start, truncation);
    const others = windows.map(([start, end]) => ({ ...run, start, end, typeId: run.slot.overflowTypeId }));
    choices = [
      ...choices.flatMap((before) => [run, ...others].map((next) => [...before, next])),
      ...others.map((next) => [...runs.slice(0, index), next]),
    ];
  }
  return choices;
}

export function lengthOf(runs: readonly Run[]): number {
  let length = 0;
  for (const { start, end } of runs) length += end - start;
  return length;
}
