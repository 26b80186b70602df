import { abortListeners, messageOf, PollenError, throwIfAborted } from "@pollen-ml/core";
import { EnvHttpProxyAgent, fetch, type Response } from "undici";
import type { Settings } from "./settings.js";

const CONNECT_TIMEOUT_MS = 5000;

function rootCause(error: unknown): string {
  if (error instanceof AggregateError) return rootCause(error.errors[0]);
  return error instanceof Error && error.cause ? rootCause(error.cause) : messageOf(error);
}

const agents = new WeakMap<Settings, Map<number, EnvHttpProxyAgent>>();

/** A model's files and ranges share their sockets. An idle one keeps no process alive, and closes by itself. */
function agentFor(settings: Settings, timeoutMs: number): EnvHttpProxyAgent {
  const byTimeout = agents.get(settings) ?? new Map<number, EnvHttpProxyAgent>();
  const agent =
    byTimeout.get(timeoutMs) ??
    new EnvHttpProxyAgent({
      connectTimeout: Math.min(timeoutMs, CONNECT_TIMEOUT_MS),
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
    });
  agents.set(settings, byTimeout.set(timeoutMs, agent));
  return agent;
}

/** Requests to the hub about one subject. Network and HTTP failures come out as `PollenError`s that name it. */
export class Connection {
  readonly #settings: Settings;
  readonly #subject: string;
  readonly #signal: AbortSignal | undefined;
  readonly #dispatcher: EnvHttpProxyAgent;
  readonly #closing = new AbortController();
  readonly #abort = () => this.#closing.abort();

  constructor(settings: Settings, subject: string, timeoutMs: number, signal?: AbortSignal) {
    this.#settings = settings;
    this.#subject = subject;
    this.#signal = signal;
    this.#dispatcher = agentFor(settings, timeoutMs);
    if (signal?.aborted) this.#abort();
    if (signal) abortListeners(signal).add(this.#abort);
  }

  /** `fetch` drops the token when a redirect leaves the hub's origin. */
  async get(path: string, headers: Record<string, string> = {}): Promise<Response> {
    const { endpoint, token } = this.#settings;
    const response = await fetch(endpoint + path, {
      headers: { ...headers, "user-agent": "pollen-hub", ...(token && { authorization: `Bearer ${token}` }) },
      dispatcher: this.#dispatcher,
      signal: this.#closing.signal,
    }).catch((error) => this.fail(error));
    if (response.ok) return response;
    await response.body?.cancel();
    throw this.#refusal(response);
  }

  /** Throws what a failed request or body means to the caller. */
  fail(cause: unknown): never {
    throwIfAborted(this.#signal);
    const hub = `the hub at ${this.#settings.endpoint}`;
    throw new PollenError(
      "UNAVAILABLE",
      `${hub} is out of reach (${rootCause(cause)}), and ${this.#subject} is not cached`,
      { cause },
    );
  }

  /** Drops any reply that is not read to its end. */
  close(): void {
    if (this.#signal) abortListeners(this.#signal).delete(this.#abort);
    this.#abort();
  }

  #refusal({ status, headers }: Response): PollenError {
    const subject = this.#subject;
    const reason = headers.get("x-error-code");
    const remedy = this.#settings.token ? "check that HF_TOKEN gives access to it" : "set HF_TOKEN";
    if (reason === "GatedRepo") {
      return new PollenError(
        "PERMISSION_DENIED",
        `${subject} is gated: accept its terms on the hub and ${remedy}`,
      );
    }
    // The hub answers 401 for a missing model too, so as not to reveal private ones.
    if (status === 404 || reason === "RepoNotFound") {
      return new PollenError("NOT_FOUND", `the hub has no ${subject}; if it is private, ${remedy}`);
    }
    const answer = `the hub at ${this.#settings.endpoint} answered ${status} for ${subject}`;
    if (status === 401) return new PollenError("UNAUTHENTICATED", `${answer}; ${remedy}`);
    if (status === 403) return new PollenError("PERMISSION_DENIED", `${answer}; ${remedy}`);
    return new PollenError(
      status >= 500 || status === 429 || status === 408 ? "UNAVAILABLE" : "INTERNAL",
      answer,
    );
  }
}
