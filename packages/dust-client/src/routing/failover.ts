import { abortListeners, messageOf, PollenError } from "@pollen-ml/core";
import type { InferRequest, Model } from "@pollen-ml/model-runtime";
import { Attempt } from "./attempt.js";
import { Balancer } from "./balancer.js";
import type { Replica } from "./replica.js";
import type { Pin } from "./sequences.js";

export type Start<T> = (model: Model, request: InferRequest) => Promise<T>;

/** A ping that was already out may fail just as its peer comes back, so there is a second search. */
const MAX_SEARCHES = 2;
const SEARCH_MS = 5000;
/** A caller that a live replica has turned away should hear of it soon. */
const SEARCH_AFTER_REFUSAL_MS = 250;
/** A request that breaks two replicas is more likely to be at fault than they are. */
const MAX_BREAKS = 2;
const SPARE_ATTEMPTS = 4;

const cannotMove = () => false;

/** Tries a request on one replica after another, until one answers. */
export class Failover {
  readonly balancer = new Balancer();
  readonly #name: string;
  readonly #lookUp: () => Promise<void>;

  /** `lookUp` finds replicas anew, and never rejects. */
  constructor(name: string, lookUp: () => Promise<void>) {
    this.#name = name;
    this.#lookUp = lookUp;
  }

  /** Resolves to what `start` gave, and to its attempt, which the caller ends. */
  async run<T>(request: InferRequest, rows: number, start: Start<T>, pin?: Pin): Promise<[T, Attempt]> {
    if (pin && !request.sequence?.start) return this.#runPinned(request, rows, start, pin);
    let excluded: Set<Replica> | undefined;
    let failure: unknown;
    for (let attempts = 0, searches = 0, breaks = 0; ; ) {
      request.signal?.throwIfAborted();
      const replica = this.balancer.pick(rows, excluded, performance.now());
      if (!replica) {
        if (searches++ === MAX_SEARCHES) throw excluded ? failure : this.#unreachable(failure);
        await this.#search(excluded, request.signal);
        continue;
      }
      const attempt = new Attempt(replica, request, rows, this.#canMove);
      try {
        const result = await start(replica.model, attempt.request);
        if (pin) pin.replica = replica;
        attempt.canMove = cannotMove;
        return [result, attempt];
      } catch (error) {
        const kind = attempt.fail(error);
        if (kind === "broken") breaks++;
        const spent = ++attempts >= this.balancer.replicas.length + SPARE_ATTEMPTS;
        if (kind === "final" || breaks === MAX_BREAKS || spent) throw error;
        if (kind !== "lost" || !excluded) failure = error;
        if (kind !== "lost") excluded = (excluded ?? new Set()).add(replica);
      }
    }
  }

  async #runPinned<T>(request: InferRequest, rows: number, start: Start<T>, pin: Pin): Promise<[T, Attempt]> {
    const sequence = `sequence ${request.sequence?.id} of model '${this.#name}'`;
    // A sequence may have begun on the local copy before the model had any other.
    const replica = pin.replica ?? this.balancer.local;
    if (!replica) throw new PollenError("INVALID_ARGUMENT", `${sequence} is not running; start it first`);
    request.signal?.throwIfAborted();
    const attempt = new Attempt(replica, request, rows, cannotMove);
    try {
      return [await start(replica.model, attempt.request), attempt];
    } catch (cause) {
      if (attempt.fail(cause) !== "lost") throw cause;
      // Whether the step ran is unknown, so the state cannot be trusted even if the peer returns.
      pin.replica = undefined;
      throw new PollenError("DATA_LOSS", `${sequence} was lost with its peer: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  /** Asked only once the call's own peer is banned. */
  readonly #canMove = (): boolean => {
    if (this.#hasCandidate()) return true;
    this.#probeAll();
    return false;
  };

  #hasCandidate(excluded?: ReadonlySet<Replica>): boolean {
    return this.balancer.replicas.some((replica) => replica.usable && !excluded?.has(replica));
  }

  #probeAll(): Promise<unknown>[] {
    const probes = this.balancer.replicas.flatMap(({ health }) => (health?.banned ? health.probe() : []));
    return [...probes, this.#lookUp()];
  }

  /** Resolves as soon as there is a replica to try, or no hope of one. */
  #search(excluded: ReadonlySet<Replica> | undefined, signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(timer);
        listeners?.delete(finish);
        resolve();
      };
      const timer = setTimeout(finish, excluded ? SEARCH_AFTER_REFUSAL_MS : SEARCH_MS);
      const listeners = signal && abortListeners(signal).add(finish);
      const leads = this.#probeAll().map((lead) => lead.then(() => this.#hasCandidate(excluded) && finish()));
      void Promise.all(leads).then(finish);
    });
  }

  #unreachable(cause: unknown): PollenError {
    const detail = cause ? `: ${messageOf(cause)}` : "";
    return new PollenError("UNAVAILABLE", `no peer that serves '${this.#name}' can be reached${detail}`, {
      cause,
    });
  }
}
