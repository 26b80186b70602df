/**
 * A place in the final encoding, for special tokens or for one of the input sequences. Post-processors arrange
 * slots once, when the tokenizer loads, and encoding only fills them.
 */
export interface Slot {
  /** Which input sequence goes here, or these tokens. */
  readonly content: 0 | 1 | SpecialTokens;
  readonly typeId: number;
  /** The type id of the windows that truncation cuts off. Templates leave it as it was, as upstream's do. */
  readonly overflowTypeId: number;
  readonly trims: readonly Trim[];
}

export interface SpecialTokens {
  readonly ids: Uint32Array;
  readonly tokens: readonly string[];
}

/** Takes the spaces at either end of each token out of its offsets. */
export interface Trim {
  /** Whether the space of a token at the start of the text was added by the tokenizer, and so has no width. */
  readonly hasPrefixSpace: boolean;
  /** Whether the first token of the slot counts as being at the start. */
  readonly leads: boolean;
}

/** Rearranges groups of slots. At first each sequence is a group of its own. */
export type PostProcessor = (groups: Slot[][], addSpecialTokens: boolean) => Slot[][];

export function slotFor(content: Slot["content"], typeId: number): Slot {
  return { content, typeId, overflowTypeId: typeId, trims: [] };
}

export function arrange(
  processors: readonly PostProcessor[],
  isPair: boolean,
  addSpecialTokens: boolean,
): Slot[] {
  const sequences = isPair ? [[slotFor(0, 0)], [slotFor(1, 1)]] : [[slotFor(0, 0)]];
  return processors.reduce((groups, processor) => processor(groups, addSpecialTokens), sequences).flat();
}

export function countSpecialTokens(slots: readonly Slot[]): number {
  return slots.reduce(
    (count, { content }) => count + (typeof content === "number" ? 0 : content.ids.length),
    0,
  );
}
