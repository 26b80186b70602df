const listenersBySignal = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * The callbacks to run when `signal` aborts. Thousands of requests may share one signal, and an
 * `EventTarget` both scans its listeners on every change and warns past ten.
 */
export function abortListeners(signal: AbortSignal): Set<() => void> {
  const known = listenersBySignal.get(signal);
  if (known) return known;
  const listeners = new Set<() => void>();
  listenersBySignal.set(signal, listeners);
  signal.addEventListener("abort", () => {
    for (const listener of listeners) listener();
  });
  return listeners;
}
