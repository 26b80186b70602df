/** Bytes written at which senders wait for the event loop to turn, which lets small calls through. */
export const BURST_BYTES = 256 * 1024;

/** Runs `task` once the promises of this turn have settled, as a tick queued from a microtask does. */
export function afterPromises(task: () => void): void {
  void Promise.resolve().then(() => process.nextTick(task));
}
