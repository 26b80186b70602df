import { abortListeners, type ErrorCode, type PollenError, toPollenError } from "@pollen-ml/core";
import type { InferRequest } from "@pollen-ml/model-runtime";
import { RemoteError } from "@pollen-ml/p2p-rpc";
import type { Watched } from "./peer-health.js";
import type { Replica } from "./replica.js";

/**
 * `lost`: the peer did not answer. `refused`: it has no room, or no longer has the model.
 * `broken`: the replica or the request is at fault. `final`: any replica would say the same.
 */
export type Failure = "lost" | "refused" | "broken" | "final";

const FINAL_CODES = new Set<ErrorCode>(["INVALID_ARGUMENT", "LIMIT_EXCEEDED", "FAILED_PRECONDITION"]);

/** One request at one replica. End it exactly once. */
export class Attempt implements Watched {
  readonly replica: Replica;
  /** What to send. Its signal also aborts if the peer falls silent. */
  readonly request: InferRequest;
  canMove: () => boolean;
  readonly #callerSignal: AbortSignal | undefined;
  readonly #controller: AbortController | undefined;
  readonly #rows: number;
  readonly #depth: number;
  readonly #startedAt = performance.now();

  constructor(replica: Replica, request: InferRequest, rows: number, canMove: () => boolean) {
    this.replica = replica;
    this.request = request;
    this.canMove = canMove;
    this.#callerSignal = request.signal;
    this.#rows = rows;
    this.#depth = replica.depth(rows, this.#startedAt);
    replica.begin(rows, this.#startedAt);
    if (!replica.health) return;
    this.#controller = new AbortController();
    this.request = { ...request, signal: this.#controller.signal };
    if (request.signal) abortListeners(request.signal).add(this.#cancel);
    replica.health.watch(this);
  }

  abandon(error: PollenError): void {
    this.#controller?.abort(error);
  }

  succeed(): void {
    const now = performance.now();
    this.end();
    this.replica.answered(now - this.#startedAt, this.#depth, now);
    this.replica.health?.succeeded();
  }

  fail(error: unknown): Failure {
    this.end();
    const { replica } = this;
    const { code } = toPollenError(error);
    if (error instanceof RemoteError) replica.health?.heard();
    if (this.#callerSignal?.aborted || FINAL_CODES.has(code)) return "final";
    replica.failures++;
    const unanswered = code === "UNAVAILABLE" || code === "DEADLINE_EXCEEDED";
    if (replica.health && unanswered && !(error instanceof RemoteError)) {
      replica.health.ban();
      return "lost";
    }
    replica.refused(performance.now());
    return code === "UNAVAILABLE" ? "refused" : "broken";
  }

  /** Without a verdict, as when the caller stops reading a stream. */
  end(): void {
    this.replica.end(this.#rows);
    if (!this.replica.health) return;
    this.replica.health.unwatch(this);
    if (this.#callerSignal) abortListeners(this.#callerSignal).delete(this.#cancel);
  }

  readonly #cancel = (): void => this.#controller?.abort(this.#callerSignal?.reason);
}
