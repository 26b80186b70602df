import type { TokenBuffer } from "../token-buffer.js";
import { type MergeTable, NO_RANK } from "./merge-table.js";

/** A longer word gets tables of its own, which are freed after it. */
const USUAL_SYMBOLS = 4096;

const usualTree = new Int32Array(2 * USUAL_SYMBOLS);
const usualLinks = new Int32Array(2 * USUAL_SYMBOLS + 2);

/** The minimum without a branch, which would be mispredicted. */
function lower(left: number, right: number): number {
  const difference = (left - right) | 0;
  return (right + (difference & (difference >> 31))) | 0;
}

/**
 * Merges the pair of lowest rank, the leftmost of equals, until none is left. It works in place on the tokens
 * from `first` to the end of the buffer.
 */
export function merge(table: MergeTable, tokens: TokenBuffer, first: number): void {
  const { ids, ends } = tokens;
  const count = tokens.length - first;
  if (count < 2) return;
  // A leaf has the rank of a symbol's pair with the next one, and node `i` the lower of `2 * i` and `2 * i + 1`.
  const leaves = 1 << (32 - Math.clz32(count - 1));
  const tree = leaves > USUAL_SYMBOLS ? new Int32Array(2 * leaves) : usualTree;
  // For each symbol, the next one and the one before.
  const links = leaves > USUAL_SYMBOLS ? new Int32Array(2 * count + 2) : usualLinks;
  for (let at = 0; at < count; at++) {
    links[2 * at] = at + 1;
    links[2 * at + 1] = at - 1;
  }
  for (let at = 0; at < count - 1; at++)
    tree[leaves + at] = table.rankOfCommon(ids[first + at], ids[first + at + 1]);
  for (let at = count - 1; at < leaves; at++) tree[leaves + at] = NO_RANK;
  for (let node = leaves - 1; node > 0; node--) tree[node] = lower(tree[node << 1], tree[(node << 1) | 1]);

  for (let rank = tree[1]; rank !== NO_RANK; rank = tree[1]) {
    let leaf = 1;
    while (leaf < leaves) leaf = (leaf << 1) | ((rank - tree[leaf << 1]) >>> 31);
    const at = leaf - leaves;
    const id = table.resultOf(rank);
    const right = links[at << 1];
    const next = links[right << 1];
    const previous = links[(at << 1) | 1];
    ids[first + at] = id;
    ends[first + at] = ends[first + right];
    links[at << 1] = next;
    links[(next << 1) | 1] = at;
    let before = leaf;
    let after = leaves + right;
    tree[after] = NO_RANK;
    tree[leaf] = next < count ? table.rankOf(id, ids[first + next]) : NO_RANK;
    if (previous >= 0) {
      before = leaves + previous;
      tree[before] = table.rankOf(ids[first + previous], id);
    }
    for (; leaf > 1; before >>= 1, leaf >>= 1, after >>= 1) {
      tree[before >> 1] = lower(tree[before], tree[before ^ 1]);
      tree[leaf >> 1] = lower(tree[leaf], tree[leaf ^ 1]);
      tree[after >> 1] = lower(tree[after], tree[after ^ 1]);
    }
  }
  let length = first;
  for (let at = 0; at < count; at = links[at << 1], length++) {
    ids[length] = ids[first + at];
    ends[length] = ends[first + at];
  }
  tokens.length = length;
}
