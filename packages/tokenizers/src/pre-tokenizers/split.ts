import type { Fields } from "../config/fields.js";
import { GAP, MATCH, type Pattern } from "../regex/pattern.js";
import type { Pieces } from "../text/pieces.js";
import { scratch } from "../text/scratch.js";
import type { PreTokenizer } from "./pre-tokenizer.js";

const BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"] as const;

/** What happens to the matches of a pattern. */
export type Behavior = (typeof BEHAVIORS)[number];

export function readBehavior(fields: Fields, fallback?: Behavior): Behavior {
  return fields.choice("behavior", BEHAVIORS, fallback);
}

/** Whether a part joins the one before it. */
const JOINS: Partial<Record<Behavior, (previous: number, kind: number) => boolean>> = {
  MergedWithPrevious: (previous, kind) => previous === GAP && kind === MATCH,
  MergedWithNext: (previous, kind) => previous === MATCH && kind === GAP,
  Contiguous: (previous, kind) => previous === kind,
};

export class Split implements PreTokenizer {
  readonly #pattern: Pattern;
  readonly #behavior: Behavior;
  readonly #invert: number;

  /** `invert` swaps the roles of matches and gaps. */
  constructor(pattern: Pattern, behavior: Behavior, invert = false) {
    this.#pattern = pattern;
    this.#behavior = behavior;
    this.#invert = Number(invert);
  }

  split({ text, bounds, count }: Pieces): Pieces {
    const output = scratch.pieces(text);
    const joins = JOINS[this.#behavior];
    const keepsAll = this.#behavior === "Isolated" && !this.#pattern.canMatchNothing;
    const cuts = scratch.cuts(text.end - text.start);
    for (let piece = 0; piece < count; piece++) {
      const start = bounds[2 * piece];
      const parts = this.#pattern.divide(text, start, bounds[2 * piece + 1], cuts);
      if (joins) this.#addJoined(start, cuts, parts, joins, output);
      else if (keepsAll) this.#addAll(start, cuts, parts, output);
      else this.#addEach(start, cuts, parts, output);
    }
    return output;
  }

  #addAll(first: number, cuts: Int32Array, parts: number, output: Pieces): void {
    output.reserve(parts);
    const { bounds } = output;
    let at = output.count << 1;
    bounds[at] = first;
    for (let part = 0; part < parts; part++) {
      const end = cuts[part] >> 1;
      bounds[at | 1] = end;
      at = (at + 2) | 0;
      bounds[at] = end;
    }
    output.count += parts;
  }

  /** Writes every part and counts only those to keep, which takes no branch. */
  #addEach(first: number, cuts: Int32Array, parts: number, output: Pieces): void {
    output.reserve(parts);
    const { bounds } = output;
    const invert = this.#invert;
    const removesMatches = Number(this.#behavior === "Removed");
    let count = output.count;
    for (let part = 0, start = first; part < parts; part++) {
      const cut = cuts[part];
      const end = cut >> 1;
      bounds[count << 1] = start;
      bounds[(count << 1) | 1] = end;
      const hasBytes = (start - end) >>> 31;
      count = (count + (hasBytes & ~((cut ^ invert) & removesMatches))) | 0;
      start = end;
    }
    output.count = count;
  }

  #addJoined(
    first: number,
    cuts: Int32Array,
    parts: number,
    joins: (previous: number, kind: number) => boolean,
    output: Pieces,
  ): void {
    const kindOf = (part: number) => (cuts[part] & 1) ^ this.#invert;
    for (let part = 0, start = first; part < parts; part++) {
      if (part + 1 < parts && joins(kindOf(part), kindOf(part + 1))) continue;
      output.add(start, cuts[part] >> 1);
      start = cuts[part] >> 1;
    }
  }
}
