import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type IncomingHttpHeaders,
} from "node:http2";
import { unescape as percentDecode } from "node:querystring";
import { limitExceeded } from "@pollen-ml/core";
import { codeOfGrpcStatus, codeOfHttpStatus } from "../protocol/status.js";
import type { Endpoint } from "./endpoint.js";
import { ConnectionError, InferenceServerError } from "./errors.js";
import {
  type Call,
  MAX_RESPONSE_BYTES,
  type RequestHeaders,
  type TlsOptions,
  unreadableAnswer,
} from "./transport.js";

/** A compression flag and a big-endian length come before each message. */
const PREFIX_BYTES = 5;
const JOIN_BELOW_BYTES = 16_384;
/** HTTP/2's default of 64 KiB would make a large answer wait for many round trips. */
const WINDOW_BYTES = 16 * 2 ** 20;
/** Node resets streams once this much is queued, and its default is 10. */
const MAX_SESSION_MEGABYTES = 2 ** 20;
/** A connection has 2^30 stream ids, which a busy client uses up within a day. */
const STREAMS_PER_SESSION = 2 ** 29;
const MAX_ATTEMPTS = 10;

/**
 * Unary gRPC calls straight on `node:http2`. grpc-js's client stack (resolver, balancer, retries, filters)
 * takes more time for each call than Python's whole client does.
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

  call<T>(path: string, message: Buffer, metadata: RequestHeaders, read: (message: Buffer) => T): Call<T> {
    let stream = this.#open(path, message, metadata);
    const result = new Promise<T>((resolve, reject) => {
      const listen = (attempt: number) =>
        this.#collect(stream, (answer) => {
          try {
            // A server that is retiring the connection refuses streams that it has not looked at.
            if (
              stream.rstCode === constants.NGHTTP2_REFUSED_STREAM &&
              attempt < MAX_ATTEMPTS &&
              this.#current
            ) {
              stream = this.#open(path, message, metadata);
              listen(attempt + 1);
            } else resolve(this.#read(answer, read));
          } catch (error) {
            reject(error);
          }
        });
      listen(1);
    });
    return { result, cancel: () => stream.close(constants.NGHTTP2_CANCEL) };
  }

  async close(): Promise<void> {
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
      settings: { initialWindowSize: WINDOW_BYTES, enablePush: false },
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

  #open(path: string, message: Buffer, metadata: RequestHeaders): ClientHttp2Stream {
    const session = this.#session();
    const headers = {
      ":method": "POST",
      ":path": path,
      "content-type": "application/grpc",
      te: "trailers",
      "grpc-accept-encoding": "identity",
    };
    const stream = session.request(Object.assign(headers, metadata));
    if (this.#inFlight++ === 0) session.ref();

    const joined = message.length < JOIN_BELOW_BYTES;
    const first = Buffer.allocUnsafe(PREFIX_BYTES + (joined ? message.length : 0));
    first[0] = 0;
    first.writeUInt32BE(message.length, 1);
    if (joined) first.set(message, PREFIX_BYTES);
    else stream.write(first);
    stream.end(joined ? first : message);
    return stream;
  }

  #collect(stream: ClientHttp2Stream, done: (answer: Answer) => void): void {
    const answer: Answer = {
      chunks: [],
      byteLength: 0,
      headers: undefined,
      trailers: undefined,
      error: undefined,
    };
    stream.on("response", (headers) => {
      answer.headers = headers;
    });
    stream.on("trailers", (trailers) => {
      answer.trailers = trailers;
    });
    stream.on("error", (error) => {
      answer.error = error;
    });
    stream.on("data", (chunk: Buffer) => {
      answer.chunks.push(chunk);
      answer.byteLength += chunk.length;
      if (answer.byteLength <= MAX_RESPONSE_BYTES.max) return;
      stream.destroy(limitExceeded("the answer", answer.byteLength, MAX_RESPONSE_BYTES));
    });
    stream.on("close", () => {
      // An idle client does not keep the process alive.
      if (--this.#inFlight === 0) this.#current?.unref();
      done(answer);
    });
  }

  #read<T>({ chunks, headers, trailers = headers, error }: Answer, read: (message: Buffer) => T): T {
    const { url } = this.#endpoint;
    if (trailers?.["grpc-status"] === undefined) {
      const httpStatus = Number(headers?.[":status"] ?? 200);
      if (httpStatus !== 200)
        throw new InferenceServerError(codeOfHttpStatus(httpStatus), `HTTP ${httpStatus} from ${url}`);
      if (!error) throw new ConnectionError(url, new Error("the call ended without a status"), true);
      throw new ConnectionError(url, (error.cause ?? error) as Error);
    }
    const status = Number(trailers["grpc-status"]);
    if (status !== 0) {
      const message = percentDecode(String(trailers["grpc-message"] ?? `gRPC status ${status}`));
      throw new InferenceServerError(codeOfGrpcStatus(status), message, { status });
    }
    try {
      const body = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
      if (
        body.length < PREFIX_BYTES ||
        body[0] !== 0 ||
        body.readUInt32BE(1) !== body.length - PREFIX_BYTES
      ) {
        throw new Error("expected one uncompressed gRPC message");
      }
      return read(body.subarray(PREFIX_BYTES));
    } catch (cause) {
      throw unreadableAnswer(this.#endpoint, cause);
    }
  }
}

interface Answer {
  readonly chunks: Buffer[];
  byteLength: number;
  headers: IncomingHttpHeaders | undefined;
  /** A call that fails at once has its status in the headers, and no trailers. */
  trailers: IncomingHttpHeaders | undefined;
  error: Error | undefined;
}
