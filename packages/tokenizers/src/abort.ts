import { toPollenError } from "@pollen-ml/core";

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw toPollenError(signal.reason, "CANCELLED");
}
