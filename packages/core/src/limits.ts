import { PollenError } from "./errors.js";

export interface Limit {
  /** The option or constant that sets the limit, so that the reader can find it. */
  readonly name: string;
  readonly max: number;
  readonly unit: string;
}

export function limitExceeded(subject: string, actual: number, limit: Limit): PollenError {
  return new PollenError(
    "LIMIT_EXCEEDED",
    `${subject} has ${actual} ${limit.unit}, over the limit of ${limit.max} (${limit.name})`,
  );
}

/** Call before spending memory on `actual`. NaN is refused too. */
export function checkLimit(subject: string, actual: number, limit: Limit): void {
  if (!(actual <= limit.max)) throw limitExceeded(subject, actual, limit);
}

/** The longest delay that `setTimeout` takes. A longer one fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
