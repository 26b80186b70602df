import type { Codec } from "./codecs.js";

export interface MethodDeclaration {
  readonly request: Codec<unknown>;
  readonly response: Codec<unknown>;
  readonly requestStream?: boolean;
  readonly responseStream?: boolean;
}

export type MethodDeclarations = Readonly<Record<string, MethodDeclaration>>;

/** A declared method under a namespace. */
export interface Method extends Required<MethodDeclaration> {
  /** Such as `rpc_forward`. */
  readonly name: string;
  /** The name on the wire: `Service.rpc_method` or `namespace::Service.rpc_method`. */
  readonly handle: string;
  /** One of the peer's own services, such as the DHT. A peer's interceptors do not see these. */
  readonly builtIn: boolean;
}

export interface CallOptions {
  readonly signal?: AbortSignal;
  /** For the whole call, from dialling to the last message. */
  readonly timeoutMs?: number;
}

/** What an interceptor knows of a call, on either side. */
export interface CallInfo {
  readonly method: Method;
  /** The other peer's id, proved by the connection's handshake. */
  readonly remoteId: string;
  readonly signal?: AbortSignal;
}

export interface CallContext extends CallInfo {
  /** Aborts when the caller cancels, times out or is cut off. Its reason is a `PollenError`. */
  readonly signal: AbortSignal;
  /** When the caller gives up, as `Date.now()` counts. hivemind's framing carries none. */
  readonly deadline?: number;
}

export type Streamable<T> = AsyncIterable<T> | Iterable<T>;

/**
 * Wraps a call. `request` is a decoded message, or an iterable of them if the method takes a stream.
 * `next` gives a promise of the response, or an async iterable if the method returns a stream.
 */
export type Interceptor = (request: unknown, call: CallInfo, next: (request: unknown) => unknown) => unknown;

type MessageOf<C> = C extends Codec<infer T> ? T : never;
type RequestOf<M extends MethodDeclaration> = MessageOf<M["request"]>;
type ResponseOf<M extends MethodDeclaration> = MessageOf<M["response"]>;

export type Handler<M extends MethodDeclaration> = (
  request: M extends { requestStream: true } ? AsyncIterable<RequestOf<M>> : RequestOf<M>,
  context: CallContext,
) => M extends { responseStream: true } ? Streamable<ResponseOf<M>> : ResponseOf<M> | Promise<ResponseOf<M>>;

export type StubMethod<M extends MethodDeclaration> = (
  request: M extends { requestStream: true } ? Streamable<RequestOf<M>> : RequestOf<M>,
  options?: CallOptions,
) => M extends { responseStream: true } ? AsyncGenerator<ResponseOf<M>, void> : Promise<ResponseOf<M>>;

export type Handlers<D extends MethodDeclarations> = { readonly [Name in keyof D]: Handler<D[Name]> };
export type Stub<D extends MethodDeclarations> = { readonly [Name in keyof D]: StubMethod<D[Name]> };

export interface ServeOptions {
  readonly namespace?: string;
  /** The first is the outermost. They run inside the peer's own. */
  readonly interceptors?: readonly Interceptor[];
}

export interface StubOptions extends ServeOptions {
  /** For calls that give none of their own. */
  readonly timeoutMs?: number;
}
