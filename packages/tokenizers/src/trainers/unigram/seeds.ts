import type { Words } from "../word-counts.js";

/** A string that may become a token, with every place where it occurs in the distinct words. */
export interface Seed {
  readonly length: number;
  /** It begins at `positions[first..last]`. */
  readonly first: number;
  readonly last: number;
}

export interface Seeds {
  /** Positions in `Words.chars`, sorted by the text that follows them. */
  readonly positions: Int32Array;
  /** Single characters come first. */
  readonly seeds: Seed[];
}

const MAX_SEEDS = 1_000_000;
const WORD_END = 0;
const POSITIONS = 2 ** 31;

/**
 * Finds the characters, and the substrings that go on in more than one way: the inner nodes of a suffix tree
 * of the distinct words. It sorts the suffixes one character deeper at a time.
 */
export function findSeeds({ chars, starts }: Words, maxLength: number): Seeds {
  const positions = new Int32Array(chars.length);
  const wordEnds = new Int32Array(chars.length);
  for (let word = 1, at = 0; word < starts.length; word++) {
    for (; at < starts[word]; at++) {
      positions[at] = at;
      wordEnds[at] = starts[word];
    }
  }
  const keys = new Float64Array(chars.length);
  const singles: Seed[] = [];
  const longer: Seed[] = [];
  const pending: Seed[] = [{ length: 0, first: 0, last: chars.length }];
  for (let group = pending.pop(); group; group = pending.pop()) {
    const { length, first, last } = group;
    const nextAfter = (position: number) =>
      position + length < wordEnds[position] ? chars[position + length] + 1 : WORD_END;
    let isSorted = true;
    for (let index = first; index < last; index++) {
      keys[index] = nextAfter(positions[index]) * POSITIONS + positions[index];
      isSorted &&= index === first || keys[index - 1] < keys[index];
    }
    if (!isSorted) {
      keys.subarray(first, last).sort();
      for (let index = first; index < last; index++) positions[index] = keys[index] % POSITIONS;
    }
    let branches = 0;
    for (let start = first, end = first; start < last; start = end, branches++) {
      const next = nextAfter(positions[start]);
      while (end < last && nextAfter(positions[end]) === next) end++;
      if (next === WORD_END || length === maxLength) continue;
      const child = { length: length + 1, first: start, last: end };
      if (length === 0) singles.push(child);
      if (end - start > 1) pending.push(child);
    }
    if (length > 1 && branches > 1) longer.push(group);
  }
  if (longer.length > MAX_SEEDS)
    longer.sort((left, right) => coverage(right) - coverage(left)).length = MAX_SEEDS;
  return { positions, seeds: singles.concat(longer) };
}

export function coverage({ length, first, last }: Seed): number {
  return length * (last - first);
}
