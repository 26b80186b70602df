import { CUT_SHIFT, CUTS, type ScanTable, STOPS } from "./scan-table.js";

// A cell holds how many cuts two bytes make, then for each what to add to twice the position, then the next row.
export const CUT_COUNT = 3;
export const FIRST_CUT_SHIFT = 2;
export const SECOND_CUT_SHIFT = 5;
export const CUT_MASK = 7;
/** Added to a cut, which may lie a byte back, to keep it from being negative. */
export const CUT_BIAS = 2;
export const ROW_SHIFT = 8;
/** The sign bit. It leads to the first row, so that the cell after it can be read before this one is tested. */
const STOP = 1 << 31;
export const ROW_MASK = (1 << (31 - ROW_SHIFT)) - 1;

/** A larger table would miss the processor's cache more than it saves. */
const MAX_CELLS = 1 << 16;

/** A `ScanTable` for two bytes of ASCII at a time. */
export interface PairTable {
  /** By two bytes, the first lowest. Column zero, for those outside ASCII, stops. */
  readonly columnOf: Uint16Array;
  readonly cells: Int32Array;
  readonly width: number;
}

export function buildPairTable(
  { next, actions, width: byteWidth }: ScanTable,
  classOf: Uint16Array,
): PairTable | false {
  const ascii = classOf.subarray(0, 0x80);
  const examples = [...new Set(ascii)].map((kind) => ascii.indexOf(kind));
  const kinds = ascii.map((kind) => examples.indexOf(ascii.indexOf(kind)));
  const width = 1 + examples.length ** 2;
  const rowCount = next.length / byteWidth;
  if (rowCount * width > MAX_CELLS) return false;

  const columnOf = new Uint16Array(1 << 16);
  const byFirst = examples.map((_, second) => kinds.map((first) => 1 + first * examples.length + second));
  for (let second = 0; second < 0x80; second++) columnOf.set(byFirst[kinds[second]], second << 8);

  const cellFor = (first: number, secondByte: number) => {
    const second = next[first] + secondByte;
    if (actions[first] === STOPS || actions[second] === STOPS) return STOP;
    const cutsFirst = actions[first] & CUTS;
    const early = (actions[first] >> CUT_SHIFT) + CUT_BIAS;
    const late = (actions[second] >> CUT_SHIFT) + CUT_BIAS + 2;
    const cuts = ((cutsFirst ? early : late) << FIRST_CUT_SHIFT) | (late << SECOND_CUT_SHIFT);
    return (
      (((next[second] / byteWidth) * width) << ROW_SHIFT) | cuts | (cutsFirst + (actions[second] & CUTS))
    );
  };
  const cells = new Int32Array(rowCount * width).fill(STOP);
  for (let row = 0; row < rowCount; row++) {
    let cell = row * width + 1;
    for (const first of examples)
      for (const second of examples) cells[cell++] = cellFor(row * byteWidth + first, second);
  }
  return { columnOf, cells, width };
}
