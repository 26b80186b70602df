const MIN_GAP_MS = 1000;

/** Lets callers share one look-up, and starts at most one a second. The result never rejects. */
export function throttled(lookUp: () => Promise<unknown>): () => Promise<void> {
  let latest: Promise<void> = Promise.resolve();
  let notBefore = 0;
  const ended = () => {
    notBefore = performance.now() + MIN_GAP_MS;
  };
  return () => {
    if (performance.now() >= notBefore) {
      notBefore = Infinity;
      latest = lookUp().then(ended, ended);
    }
    return latest;
  };
}
