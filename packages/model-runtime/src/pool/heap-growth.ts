import { constants, type NodeGCPerformanceDetail, PerformanceObserver } from "node:perf_hooks";
import { setFlagsFromString } from "node:v8";

/** Full collections closer together than this take a share of the time that callers notice. */
const SHORT_GAP_MS = 500;
const GROWTH_PERCENT = 300;
/** Leaves the growth to V8. */
const AUTOMATIC = 0;

let observer: PerformanceObserver | undefined;

/**
 * V8 counts tensors against a limit that follows the small heap, and under large ones collects that heap
 * every few requests. This raises the limit, only while that happens, since a high one lets garbage pile up.
 * It acts on the whole process, so it is for one that is a server.
 */
export function letHeapGrow(): void {
  if (observer) return;
  let lastAt = -Infinity;
  let percent = AUTOMATIC;
  observer = new PerformanceObserver((list) => {
    for (const entry of list.getEntries()) {
      const { kind } = (entry as unknown as { detail: NodeGCPerformanceDetail }).detail;
      if (kind !== constants.NODE_PERFORMANCE_GC_MAJOR) continue;
      const wanted = entry.startTime - lastAt < SHORT_GAP_MS ? GROWTH_PERCENT : AUTOMATIC;
      if (wanted !== percent) setFlagsFromString(`--heap-growing-percent=${wanted}`);
      [lastAt, percent] = [entry.startTime, wanted];
    }
  });
  observer.observe({ entryTypes: ["gc"] });
}
