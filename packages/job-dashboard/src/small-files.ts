import { setImmediate as nextTurn } from "node:timers/promises";

// A trip to the thread pool costs several times what a small file does, and a stream far more.
// So loops over many files use the synchronous calls, and let other work run in between.

/** A larger file is streamed. */
export const SMALL_FILE_BYTES = 128 * 1024;
export const STREAM_CHUNK_BYTES = 2 ** 20;

const TURN_MS = 1;
let turnEndsAt = 0;

/** Await it before each step of such a loop. */
export async function shareTurn(): Promise<void> {
  if (performance.now() < turnEndsAt) return;
  await nextTurn();
  turnEndsAt = performance.now() + TURN_MS;
}
