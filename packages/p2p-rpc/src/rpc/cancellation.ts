import { PollenError, toPollenError } from "@pollen-ml/core";

/** The longest delay that `setTimeout` takes. */
const MAX_TIMER_MS = 2 ** 31 - 1;

// Thousands of calls may share a signal. One listener serves them all, since adding one scans the others.
const watchers = new WeakMap<AbortSignal, Set<(error: PollenError) => void>>();

function abortReason(signal: AbortSignal): PollenError {
  return toPollenError(signal.reason, "CANCELLED");
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortReason(signal);
}

function notifyWatchers(event: Event): void {
  const signal = event.target as AbortSignal;
  for (const watcher of watchers.get(signal) ?? []) watcher(abortReason(signal));
}

/** Calls `watcher` if the signal aborts before the returned function is called. */
export function watchSignal(signal: AbortSignal, watcher: (error: PollenError) => void): () => void {
  const group = watchers.get(signal) ?? new Set();
  if (group.size === 0) {
    watchers.set(signal, group);
    signal.addEventListener("abort", notifyWatchers);
  }
  group.add(watcher);
  return () => {
    if (group.delete(watcher) && group.size === 0) signal.removeEventListener("abort", notifyWatchers);
  };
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
