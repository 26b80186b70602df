import { abortListeners, abortReason, MAX_TIMER_MS, PollenError } from "@pollen-ml/core";

/** Calls `watcher` if the signal aborts before the returned function is called. */
export function watchSignal(signal: AbortSignal, watcher: (error: PollenError) => void): () => void {
  const listener = () => watcher(abortReason(signal));
  const listeners = abortListeners(signal).add(listener);
  return () => listeners.delete(listener);
}

export function watchTimeout(
  handle: string,
  timeoutMs: number | undefined,
  watcher: (error: PollenError) => void,
): NodeJS.Timeout | undefined {
  if (timeoutMs === undefined || timeoutMs > MAX_TIMER_MS) return undefined;
  const expire = () => watcher(new PollenError("DEADLINE_EXCEEDED", `${handle} took over ${timeoutMs} ms`));
  return setTimeout(expire, timeoutMs);
}

/** Stops waiting for `work` when the signal aborts. The work itself goes on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(abortReason(signal));
    work.then(resolve, reject).finally(watchSignal(signal, reject));
  });
}
