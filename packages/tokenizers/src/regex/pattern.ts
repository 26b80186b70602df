import type { Text } from "../text/text.js";

export const GAP = 0;
export const MATCH = 1;

export interface Pattern {
  /** Set if a match may be empty. */
  readonly canMatchNothing?: boolean;
  /**
   * Divides `text.bytes[start..end]` into matches and the gaps between them, and returns how many parts there
   * are. Each is written to `cuts` as `end << 1 | MATCH` or `end << 1 | GAP`. Only a match can be empty.
   */
  divide(text: Text, start: number, end: number, cuts: Int32Array): number;
}
