import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from "node:http2";
import { writeMessage } from "../protocol/grpc-frames.js";
import type { Endpoint } from "./endpoint.js";
import { readMessages } from "./grpc-answers.js";
import { GrpcStatus } from "./grpc-status.js";
import { GrpcStream } from "./grpc-stream.js";
import { type Call, type Feed, type RequestHeaders, type TlsOptions, unreadableAnswer } from "./transport.js";

/** HTTP/2's default of 64 KiB would make a large answer wait for many round trips. */
const WINDOW_BYTES = 16 * 2 ** 20;
/** Node resets streams once this much is queued, and its default is 10. */
const MAX_SESSION_MEGABYTES = 2 ** 20;
/** A connection has 2^30 stream ids, which a busy client can use up within a day. */
const STREAMS_PER_SESSION = 2 ** 29;
const MAX_ATTEMPTS = 10;

/** Where a message travels: on a call of its own, or on one that is kept for later messages. */
export interface StreamSource {
  readonly keepsStreams: boolean;
  take(): GrpcStream;
  release(stream: GrpcStream): void;
}

/**
 * gRPC straight on `node:http2`. grpc-js's client stack (resolver, balancer, retries, filters) takes more
 * time for each call than Python's whole client does.
 */
export class GrpcChannel {
  readonly #endpoint: Endpoint;
  readonly #tls: TlsOptions | undefined;
  /** The current session, and older ones that are finishing their calls. */
  readonly #sessions = new Set<ClientHttp2Session>();
  #current: ClientHttp2Session | undefined;
  #streamsOpened = 0;
  #inFlight = 0;

  constructor(endpoint: Endpoint, tls: TlsOptions | undefined) {
    this.#endpoint = endpoint;
    this.#tls = tls;
  }

  open(path: string, metadata: RequestHeaders): GrpcStream {
    return new GrpcStream(this.#request(path, metadata), this.#endpoint);
  }

  /** Sends one message and gives all its answers. The result comes when the call is over, however it ends. */
  feed(path: string, metadata: RequestHeaders, message: readonly Uint8Array[]): Feed<Buffer> & Call<unknown> {
    const endpoint = this.#endpoint;
    const stream = this.#request(path, metadata);
    const status = new GrpcStatus(stream);
    if (this.#inFlight++ === 0) this.#current?.ref();
    stream.once("close", () => --this.#inFlight === 0 && this.#current?.unref());
    writeMessage(stream, message, true);
    function cancel(): void {
      stream.close(constants.NGHTTP2_CANCEL);
      stream.destroy();
    }
    async function* items(): AsyncIterable<Buffer> {
      try {
        yield* readMessages(stream);
      } catch (cause) {
        // An error with a code is the connection's, and any other is in what the server sent.
        throw (
          ((cause as NodeJS.ErrnoException).code && status.failure(endpoint)) ||
          unreadableAnswer(endpoint, cause)
        );
      }
      const failure = status.failure(endpoint);
      if (failure) throw failure;
    }
    return { items: items(), cancel, result: new Promise((resolve) => stream.once("close", resolve)) };
  }

  #request(path: string, metadata: RequestHeaders): ClientHttp2Stream {
    const headers = {
      ":method": "POST",
      ":path": path,
      "content-type": "application/grpc",
      te: "trailers",
      "grpc-accept-encoding": "identity",
    };
    return this.#session().request(Object.assign(headers, metadata));
  }

  unary(path: string, metadata: RequestHeaders): StreamSource {
    return { keepsStreams: false, take: () => this.open(path, metadata), release() {} };
  }

  /** Sends one message and gives its answer. */
  exchange(source: StreamSource, message: readonly Uint8Array[]): Call<Buffer> {
    let stream: GrpcStream | undefined = source.take();
    const attempt = async (current: GrpcStream, count: number): Promise<Buffer> => {
      if (this.#inFlight++ === 0) this.#current?.ref();
      try {
        return await current.send(message, !source.keepsStreams);
      } catch (error) {
        if (!current.refused || count === MAX_ATTEMPTS || !this.#current || !stream) throw error;
        stream = source.take();
        return attempt(stream, count + 1);
      } finally {
        if (stream === current) stream = undefined;
        source.release(current);
        // An idle client does not keep the process alive.
        if (--this.#inFlight === 0) this.#current?.unref();
      }
    };
    const cancel = () => {
      stream?.cancel();
      stream = undefined;
    };
    return { result: attempt(stream, 1), cancel };
  }

  close(): void {
    this.#current = undefined;
    for (const session of this.#sessions) session.destroy();
  }

  #session(): ClientHttp2Session {
    const current = this.#current;
    if (current && !current.closed && !current.destroyed && ++this.#streamsOpened < STREAMS_PER_SESSION)
      return current;
    current?.close();
    const { secure, authority } = this.#endpoint;
    const session = connect(`${secure ? "https" : "http"}://${authority}`, {
      ...this.#tls,
      settings: { initialWindowSize: WINDOW_BYTES, maxFrameSize: WINDOW_BYTES - 1, enablePush: false },
      maxSessionMemory: MAX_SESSION_MEGABYTES,
    });
    session.once("connect", () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
    session.once("close", () => this.#sessions.delete(session));
    // Each stream reports the session's error.
    session.on("error", () => {});
    this.#sessions.add(session);
    this.#streamsOpened = 0;
    this.#current = session;
    return session;
  }
}
