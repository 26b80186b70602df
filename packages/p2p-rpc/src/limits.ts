import { invalidArgument } from "@pollen-ml/core";

export interface Limits {
  /** The largest message in either direction. Default 64 MiB. Stream anything larger in parts. */
  readonly maxMessageBytes: number;
  /** What one connection's calls may hold of unread input, and as much again of unsent replies. Default 512 MiB. */
  readonly maxBufferedBytes: number;
  /** The same for all connections together. Default: twice `maxBufferedBytes`. */
  readonly maxTotalBufferedBytes: number;
}

/** Calls in flight from one peer. A Pollen caller queues the rest, so both ends must agree on it. */
export const MAX_CONCURRENT_CALLS = 1024;
/** Unread bytes of one call at which its sender is made to wait. */
export const CALL_WINDOW_BYTES = 2 * 2 ** 20;
/** Added to each message's length, so that empty messages fill a window too. */
export const MESSAGE_OVERHEAD_BYTES = 256;

export function resolveLimits(options: Partial<Limits>): Limits {
  const { maxMessageBytes = 64 * 2 ** 20, maxBufferedBytes = 8 * Math.max(maxMessageBytes, 64 * 2 ** 20) } =
    options;
  const { maxTotalBufferedBytes = 2 * maxBufferedBytes } = options;
  const limits = { maxMessageBytes, maxBufferedBytes, maxTotalBufferedBytes };
  checkPositive(limits);
  return limits;
}

export function checkPositive(options: Record<string, number>): void {
  for (const [name, value] of Object.entries(options)) {
    if (!(typeof value === "number" && value > 0))
      throw invalidArgument(`${name} must be above 0, not ${value}`);
  }
}
