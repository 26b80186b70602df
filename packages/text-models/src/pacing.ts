import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 1;

/** `Array.from` that lets the event loop turn every millisecond, so that a large request delays no other. */
export async function pacedList<T>(
  length: number,
  create: (index: number) => T,
  signal?: AbortSignal,
): Promise<T[]> {
  const items: T[] = [];
  let sliceEnd = performance.now() + SLICE_MS;
  while (items.length < length) {
    if (performance.now() > sliceEnd) {
      await nextTurn();
      signal?.throwIfAborted();
      sliceEnd = performance.now() + SLICE_MS;
    }
    items.push(create(items.length));
  }
  return items;
}
