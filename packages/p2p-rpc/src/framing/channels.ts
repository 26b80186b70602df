import type { Connection, Libp2p, Stream } from "@libp2p/interface";
import { PollenError } from "@pollen-ml/core";
import { unavailable } from "../errors.js";
import { type Limits, MAX_CONCURRENT_CALLS } from "../limits.js";
import type { Remote } from "../network/addresses.js";
import type { Dialer } from "../network/dialer.js";
import { type Budget, budgetsWithin } from "../rpc/budget.js";
import type { Attempt, Call } from "../rpc/call.js";
import { notServed, type Server } from "../rpc/server.js";
import type { Method } from "../rpc/types.js";
import { StreamingCall } from "./hivemind/streaming.js";
import { UnaryCall } from "./hivemind/unary.js";
import { NATIVE_PROTOCOL } from "./native/frames.js";
import { Session } from "./native/session.js";

const STREAM_OPTIONS = {
  runOnLimitedConnection: true,
  maxInboundStreams: MAX_CONCURRENT_CALLS,
  maxOutboundStreams: MAX_CONCURRENT_CALLS,
};
/** A caller keeps one stream. The others leave room for one that is replacing it. */
const MAX_SESSIONS_PER_CONNECTION = 4;

const isUnsupported = (error: unknown) => (error as Error).name === "UnsupportedProtocolError";
const isClosed = (error: unknown) => /^(Muxer|Connection)Clos/.test((error as Error).name);

/** Puts calls on the wire: on a kept stream if the other peer speaks Pollen's framing, else in hivemind's. */
export class Channels {
  readonly #libp2p: Libp2p;
  readonly #dialer: Dialer;
  readonly #server: Server;
  readonly #newBudget: () => Budget;
  readonly #budgets = new WeakMap<Connection, Budget>();
  readonly #negotiations = new WeakMap<Connection, Promise<Session | undefined>>();
  readonly #outbound = new Map<string, Session>();
  readonly #sessions = new Set<Session>();
  readonly #streamCalls = new Set<Call>();
  readonly #protocols = new Set<string>();
  #stopped?: PollenError;

  constructor(libp2p: Libp2p, dialer: Dialer, server: Server, limits: Limits) {
    this.#libp2p = libp2p;
    this.#dialer = dialer;
    this.#server = server;
    this.#newBudget = budgetsWithin(limits);
  }

  async start(): Promise<void> {
    const accept = (stream: Stream, connection: Connection) => void this.#addSession(stream, connection);
    await this.#handle(NATIVE_PROTOCOL, accept, MAX_SESSIONS_PER_CONNECTION);
  }

  /** hivemind calls a method as a libp2p protocol of its own. */
  async expose(method: Method): Promise<void> {
    await this.#handle(method.handle, (stream, connection) => {
      const call = this.#addStreamCall(stream, connection, method);
      void this.#server.answer(call, method.handle, connection.remotePeer.toString());
    });
  }

  async conceal(method: Method): Promise<void> {
    if (this.#protocols.delete(method.handle)) await this.#libp2p.unhandle(method.handle);
  }

  readonly open = (remote: Remote, method: Method, attempt: Attempt): Call | Promise<Call> => {
    if (this.#stopped) throw this.#stopped;
    return (
      this.#outbound.get(remote.id)?.open(method.handle, attempt) ??
      this.#dialAndOpen(remote, method, attempt)
    );
  };

  /** Fails every call in flight, so that no caller takes the closing connection for a clean end. */
  async stop(): Promise<void> {
    this.#stopped = unavailable("the peer has stopped");
    for (const call of this.#streamCalls) call.abort(this.#stopped);
    for (const session of this.#sessions) session.stop(this.#stopped);
    await this.#libp2p.unhandle([...this.#protocols]);
    this.#protocols.clear();
  }

  async #handle(protocol: string, accept: (stream: Stream, connection: Connection) => void, max?: number) {
    const maxInboundStreams = max ?? STREAM_OPTIONS.maxInboundStreams;
    await this.#libp2p.handle(protocol, accept, { ...STREAM_OPTIONS, maxInboundStreams });
    this.#protocols.add(protocol);
  }

  async #dialAndOpen(remote: Remote, method: Method, attempt: Attempt, mayRedial = true): Promise<Call> {
    let connection: Connection | undefined;
    try {
      connection = await this.#dialer.connect(remote);
      const session = this.#outbound.get(remote.id) ?? (await this.#negotiate(connection));
      if (attempt.failure) throw attempt.failure;
      if (session) return await session.open(method.handle, attempt);
      return this.#addStreamCall(
        await connection.newStream(method.handle, STREAM_OPTIONS),
        connection,
        method,
      );
    } catch (error) {
      if (error instanceof PollenError) throw error;
      if (isUnsupported(error)) throw notServed(method.handle);
      // A connection can look open for a moment after it has died. Nothing was sent, so another try is safe.
      if (mayRedial && connection && (connection.status !== "open" || isClosed(error))) {
        connection.abort(error as Error);
        return this.#dialAndOpen(remote, method, attempt, false);
      }
      throw unavailable(`cannot call ${remote.id}`, error);
    }
  }

  /** Resolves to no session if the peer speaks only hivemind's framing. That answer is kept. */
  #negotiate(connection: Connection): Promise<Session | undefined> {
    let negotiation = this.#negotiations.get(connection);
    if (!negotiation) {
      negotiation = connection.newStream(NATIVE_PROTOCOL, STREAM_OPTIONS).then(
        (stream) => {
          this.#negotiations.delete(connection);
          return this.#addSession(stream, connection);
        },
        (error) => {
          if (isUnsupported(error)) return undefined;
          this.#negotiations.delete(connection);
          throw error;
        },
      );
      this.#negotiations.set(connection, negotiation);
    }
    return negotiation;
  }

  #budgetOf(connection: Connection): Budget {
    const budget = this.#budgets.get(connection) ?? this.#newBudget();
    this.#budgets.set(connection, budget);
    return budget;
  }

  #addSession(stream: Stream, connection: Connection): Session {
    const remoteId = connection.remotePeer.toString();
    const serving = stream.direction === "inbound";
    const session: Session = new Session({
      stream,
      remoteId,
      budget: this.#budgetOf(connection),
      server: serving ? this.#server : undefined,
      onClose: () => {
        this.#sessions.delete(session);
        if (this.#outbound.get(remoteId) === session) this.#outbound.delete(remoteId);
      },
    });
    this.#sessions.add(session);
    if (!serving) this.#outbound.set(remoteId, session);
    if (this.#stopped) session.stop(this.#stopped);
    return session;
  }

  #addStreamCall(stream: Stream, connection: Connection, method: Method): Call {
    const budget = this.#budgetOf(connection);
    const callee = stream.direction === "outbound" ? connection.remotePeer.toMultihash().bytes : undefined;
    const streams = method.requestStream || method.responseStream;
    const call = streams ? new StreamingCall(stream, budget) : new UnaryCall(stream, budget, callee);
    this.#streamCalls.add(call);
    call.onClose(() => this.#streamCalls.delete(call));
    if (this.#stopped) call.abort(this.#stopped);
    return call;
  }
}
