import type { TokenBuffer } from "../token-buffer.js";
import { type MergeTable, NO_RANK } from "./merge-table.js";
import { NumberHeap } from "./number-heap.js";

const POSITIONS = 2 ** 31;

/** Merges as `merge` does, but puts each merge off with that probability until another has been made. */
export function mergeWithDropout(
  table: MergeTable,
  tokens: TokenBuffer,
  first: number,
  dropout: number,
): void {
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
    if (Math.random() < dropout) {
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
  let length = first;
  for (let at = 0; at < count; at = nexts[at], length++) {
    ids[length] = ids[first + at];
    ends[length] = ends[first + at];
  }
  tokens.length = length;
}
