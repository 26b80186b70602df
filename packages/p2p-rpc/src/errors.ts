import { ERROR_CODES, type ErrorCode, messageOf, PollenError } from "@pollen-ml/core";

/** A failure that the other peer reported. Python's exceptions arrive as `INTERNAL`. */
export class RemoteError extends PollenError {
  override name = "RemoteError";
}

const JOIN_CODES = {
  unreachable: "UNAVAILABLE",
  refused: "PERMISSION_DENIED",
  "clock-skew": "FAILED_PRECONDITION",
} as const;

export type JoinFailure = keyof typeof JOIN_CODES;

/** A peer could not join a swarm or a DHT. */
export class JoinError extends PollenError {
  override name = "JoinError";
  readonly reason: JoinFailure;

  constructor(reason: JoinFailure, detail: string, options?: ErrorOptions) {
    super(JOIN_CODES[reason], `could not join (${reason.replace("-", " ")}): ${detail}`, options);
    this.reason = reason;
  }
}

/** hivemind's tolerance. Records expire by each peer's own clock. */
export const HIVEMIND_SKEW_SECONDS = 3;
/** Between any two members of a private swarm. What they announce outlives its renewal by 40 s. */
export const MEMBER_SKEW_SECONDS = 30;

/** How far our clock is ahead of one that was read between two readings of ours, if by more than is allowed. */
export function clockSkew(
  theirs: number,
  before: number,
  after: number,
  allowed: number,
): number | undefined {
  if (theirs < before - allowed) return before - theirs;
  if (theirs > after + allowed) return after - theirs;
  return undefined;
}

export function clockSkewError(secondsAhead: number, allowed: number): JoinError {
  const offset = `${Math.abs(secondsAhead).toFixed(1)} s ${secondsAhead > 0 ? "ahead of" : "behind"}`;
  return new JoinError(
    "clock-skew",
    `this machine's clock is ${offset} the swarm's, and must be within ${allowed} s`,
  );
}

export function unavailable(what: string, cause?: unknown): PollenError {
  if (cause === undefined) return new PollenError("UNAVAILABLE", what);
  return new PollenError("UNAVAILABLE", `${what}: ${describeCause(cause)}`, { cause });
}

export function describeCause(cause: unknown): string {
  return cause instanceof AggregateError ? cause.errors.map(describeCause).join("; ") : messageOf(cause);
}

const MAX_ERROR_CHARACTERS = 4096;

/** Both framings carry an error as `CODE: message`, which Python shows as it is. */
export function encodeError(error: PollenError): string {
  return `${error.code}: ${error.message.slice(0, MAX_ERROR_CHARACTERS)}`;
}

export function decodeError(text: string): RemoteError {
  const code: ErrorCode | undefined = ERROR_CODES.find((known) => text.startsWith(`${known}: `));
  if (code) return new RemoteError(code, text.slice(code.length + 2));
  return new RemoteError("INTERNAL", text || "the remote handler failed without a message");
}
