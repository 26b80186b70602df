import type { PairCounts } from "./pair-counts.js";

export interface Candidate {
  readonly pair: number;
  readonly left: number;
  readonly right: number;
  /** The first link of the list of words that have the pair. */
  readonly link: number;
  /** The pair's count when it was queued. It can only have fallen since. */
  count: number;
}

function precedes(first: Candidate, second: Candidate): boolean {
  if (first.count !== second.count) return first.count > second.count;
  return first.left !== second.left ? first.left < second.left : first.right < second.right;
}

/** Yields the most frequent pair, and of equally frequent ones that with the lowest ids. */
export class MergeQueue {
  readonly #pairs: PairCounts;
  readonly #heap: Candidate[] = [];

  constructor(pairs: PairCounts) {
    this.#pairs = pairs;
  }

  next(): Candidate | undefined {
    const pairs = this.#pairs;
    const heap = this.#heap;
    pairs.drain((pair, link) => {
      this.#push({
        pair,
        left: pairs.lefts[pair],
        right: pairs.rights[pair],
        link,
        count: pairs.counts[pair],
      });
    });
    while (heap.length > 0) {
      const top = heap[0];
      if (top.count !== pairs.counts[top.pair]) {
        top.count = pairs.counts[top.pair];
        this.#sink(top);
        continue;
      }
      const last = heap.pop() as Candidate;
      if (last !== top) this.#sink(last);
      return top;
    }
    return undefined;
  }

  #push(candidate: Candidate): void {
    const heap = this.#heap;
    let at = heap.length;
    for (; at > 0 && precedes(candidate, heap[(at - 1) >> 1]); at = (at - 1) >> 1)
      heap[at] = heap[(at - 1) >> 1];
    heap[at] = candidate;
  }

  /** Puts a candidate in place of the top one, and moves it down. */
  #sink(candidate: Candidate): void {
    const heap = this.#heap;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1], heap[child])) child++;
      if (!precedes(heap[child], candidate)) break;
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = candidate;
  }
}
