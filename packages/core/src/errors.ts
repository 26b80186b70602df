/** Why a call failed. Front doors translate these to HTTP, gRPC and p2p statuses. */
export const ERROR_CODES = [
  "INVALID_ARGUMENT",
  "NOT_FOUND",
  "ALREADY_EXISTS",
  "UNAUTHENTICATED",
  "PERMISSION_DENIED",
  "LIMIT_EXCEEDED",
  "FAILED_PRECONDITION",
  "UNSUPPORTED",
  "UNAVAILABLE",
  "DEADLINE_EXCEEDED",
  "CANCELLED",
  "DATA_LOSS",
  "INTERNAL",
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** The error that every Pollen package throws. The message names the cause and is safe to show. */
export class PollenError extends Error {
  override name = "PollenError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function invalidArgument(message: string, options?: ErrorOptions): PollenError {
  return new PollenError("INVALID_ARGUMENT", message, options);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const CODE_BY_ERROR_NAME: Readonly<Record<string, ErrorCode>> = {
  AbortError: "CANCELLED",
  TimeoutError: "DEADLINE_EXCEEDED",
};

/** Gives anything thrown a code. The reasons of an `AbortSignal` keep their meaning. */
export function toPollenError(error: unknown, fallback: ErrorCode = "INTERNAL"): PollenError {
  if (error instanceof PollenError) return error;
  const code = error instanceof Error ? CODE_BY_ERROR_NAME[error.name] : undefined;
  return new PollenError(code ?? fallback, messageOf(error), { cause: error });
}
