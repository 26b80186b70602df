// Both ways merge the pair of lowest rank, the leftmost of equals, until none is left. They work in place on
// the tokens from `first` to the end of the buffer.
import type { TokenBuffer } from "../token-buffer.js";
import { type MergeTable, NO_RANK } from "./merge-table.js";
import { NumberHeap } from "./number-heap.js";

const POSITION_BITS = 7;
/** Up to this many symbols, searching them all for each merge beats keeping a heap. */
const SHORT = 1 << POSITION_BITS;
const POSITIONS = 2 ** 31;

/** For each symbol, the rank of its pair with the next one, above its own position. */
const pairKeys = new Int32Array(SHORT);
const nextOf = new Int32Array(SHORT);
const previousOf = new Int32Array(SHORT + 1);

export function merge(table: MergeTable, tokens: TokenBuffer, first: number, dropout = 0): void {
  const count = tokens.length - first;
  if (count < 2) return;
  if (count > SHORT || dropout > 0) mergeByHeap(table, tokens, first, dropout);
  else mergeByScan(table, tokens, first);
}

function mergeByScan(table: MergeTable, tokens: TokenBuffer, first: number): void {
  const { ids, ends } = tokens;
  const count = tokens.length - first;
  const none = NO_RANK << POSITION_BITS;
  for (let at = 0; at < count; at++) {
    pairKeys[at] =
      at + 1 < count ? (table.rankOf(ids[first + at], ids[first + at + 1]) << POSITION_BITS) | at : none;
    nextOf[at] = at + 1;
    previousOf[at] = at - 1;
  }
  for (;;) {
    let lowest = none;
    for (let at = 0; at < count - 1; at++) {
      // The minimum without a branch, which would be mispredicted.
      const difference = (pairKeys[at] - lowest) | 0;
      lowest = (lowest + (difference & (difference >> 31))) | 0;
    }
    if (lowest === none) break;
    const at = lowest & (SHORT - 1);
    const id = table.resultOf(lowest >> POSITION_BITS);
    const right = nextOf[at];
    const next = nextOf[right];
    const previous = previousOf[at];
    ids[first + at] = id;
    ends[first + at] = ends[first + right];
    nextOf[at] = next;
    previousOf[next] = at;
    pairKeys[right] = none;
    pairKeys[at] = next < count ? (table.rankOf(id, ids[first + next]) << POSITION_BITS) | at : none;
    if (previous >= 0)
      pairKeys[previous] = (table.rankOf(ids[first + previous], id) << POSITION_BITS) | previous;
  }
  compact(tokens, first, nextOf);
}

/** With `dropout`, each merge is put off with that probability until another has been made. */
function mergeByHeap(table: MergeTable, tokens: TokenBuffer, first: number, dropout: number): void {
  const { ids, ends } = tokens;
  const count = tokens.length - first;
  const links = new Int32Array(3 * count + 1);
  const [ranks, nexts, previouses] = [0, 1, 2].map((part) => links.subarray(part * count));
  const heap = new NumberHeap(count);
  const putOff: number[] = [];
  const offer = (at: number) => {
    ranks[at] = nexts[at] < count ? table.rankOf(ids[first + at], ids[first + nexts[at]]) : NO_RANK;
    if (ranks[at] !== NO_RANK) heap.push(ranks[at] * POSITIONS + at);
  };
  for (let at = 0; at < count; at++) {
    nexts[at] = at + 1;
    previouses[at] = at - 1;
    offer(at);
  }
  while (heap.size > 0) {
    const key = heap.pop();
    if (dropout > 0 && Math.random() < dropout) {
      putOff.push(key);
      continue;
    }
    while (putOff.length > 0) heap.push(putOff.pop() as number);
    const rank = Math.floor(key / POSITIONS);
    const at = key - rank * POSITIONS;
    if (ranks[at] !== rank) continue;
    const right = nexts[at];
    ids[first + at] = table.resultOf(rank);
    ends[first + at] = ends[first + right];
    nexts[at] = nexts[right];
    previouses[nexts[at]] = at;
    ranks[right] = NO_RANK;
    offer(at);
    if (previouses[at] >= 0) offer(previouses[at]);
  }
  compact(tokens, first, nexts);
}

function compact(tokens: TokenBuffer, first: number, nexts: Int32Array): void {
  const { ids, ends } = tokens;
  let length = first;
  for (let at = 0; first + at < tokens.length; at = nexts[at], length++) {
    ids[length] = ids[first + at];
    ends[length] = ends[first + at];
  }
  tokens.length = length;
}
