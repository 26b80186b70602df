import type { PairCounts } from "./pair-counts.js";

export interface Candidate {
  readonly pair: number;
  readonly left: number;
  readonly right: number;
  /** The first link of the list of places where the pair has been. */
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
  /** Pairs below the floor, each with its link, stay out of the heap. Many vanish before their turn comes. */
  #waiting: number[] = [];
  #floor = 1024;

  constructor(pairs: PairCounts) {
    this.#pairs = pairs;
  }

  next(): Candidate | undefined {
    const { counts } = this.#pairs;
    const heap = this.#heap;
    this.#pairs.drain((pair, link) => this.#offer(pair, link));
    for (;;) {
      if (this.#floor > 1 && (heap.length === 0 || heap[0].count < this.#floor)) {
        this.#lowerFloor();
        continue;
      }
      const top = heap[0];
      if (!top) return undefined;
      if (top.count !== counts[top.pair]) {
        top.count = counts[top.pair];
        this.#sink(top);
        continue;
      }
      const last = heap.pop() as Candidate;
      if (last !== top) this.#sink(last);
      return top;
    }
  }

  #offer(pair: number, link: number): void {
    const pairs = this.#pairs;
    const count = pairs.counts[pair];
    if (count >= this.#floor)
      this.#push({ pair, left: pairs.leftOf(pair), right: pairs.rightOf(pair), link, count });
    else if (count > 0) this.#waiting.push(pair, link);
  }

  #lowerFloor(): void {
    const waiting = this.#waiting;
    this.#waiting = [];
    this.#floor /= 2;
    for (let at = 0; at < waiting.length; at += 2) this.#offer(waiting[at], waiting[at + 1]);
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
