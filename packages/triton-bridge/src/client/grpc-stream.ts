import { type ClientHttp2Stream, constants, type IncomingHttpHeaders } from "node:http2";
import { unescape as percentDecode } from "node:querystring";
import { checkLimit } from "@pollen-ml/core";
import { joinAligned } from "../protocol/chunks.js";
import { codeOfGrpcStatus, codeOfHttpStatus } from "../protocol/status.js";
import type { Endpoint } from "./endpoint.js";
import { ConnectionError, InferenceServerError } from "./errors.js";
import { MAX_RESPONSE_BYTES, unreadableAnswer } from "./transport.js";

/** A compression flag and a big-endian length come before each message. */
const PREFIX_BYTES = 5;

/** One gRPC call, on which each message gets one answer and only one is outstanding at a time. */
export class GrpcStream {
  readonly #stream: ClientHttp2Stream;
  readonly #endpoint: Endpoint;
  #waiting: { resolve(answer: Buffer): void; reject(error: unknown): void } | undefined;
  #chunks: Buffer[] = [];
  #received = 0;
  #expected = 0;
  /** The answer to the last message, which counts only once the status says so. */
  #lastAnswer: Buffer | undefined;
  /** Headers and trailers. A call that fails at once has its status in the headers. */
  readonly #fields: IncomingHttpHeaders = {};
  #error: Error | undefined;

  constructor(stream: ClientHttp2Stream, endpoint: Endpoint) {
    this.#stream = stream;
    this.#endpoint = endpoint;
    const keep = (fields: IncomingHttpHeaders) => Object.assign(this.#fields, fields);
    stream.on("response", keep).on("trailers", keep);
    stream.on("data", (chunk: Buffer) => this.#receive(chunk));
    stream.on("end", () => stream.end());
    stream.on("close", () => this.#settle());
    stream.on("error", (error) => {
      this.#error = error;
    });
  }

  /** Whether another message can be sent. */
  get open(): boolean {
    const stream = this.#stream;
    return stream.writable && !stream.closed && stream.session?.closed === false && this.#received === 0;
  }

  /** The server was retiring the connection and did not look at this call. */
  get refused(): boolean {
    return this.#stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
  }

  send(message: readonly Uint8Array[], isLast: boolean): Promise<Buffer> {
    const first = Buffer.allocUnsafe(PREFIX_BYTES + message[0].length);
    first[0] = 0;
    first.writeUInt32BE(
      message.reduce((length, chunk) => length + chunk.length, 0),
      1,
    );
    first.set(message[0], PREFIX_BYTES);
    const chunks = message.with(0, first);
    const last = chunks.pop();
    for (const chunk of chunks) this.#stream.write(chunk);
    if (isLast) this.#stream.end(last);
    else this.#stream.write(last);
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
    });
  }

  end(): void {
    this.#stream.end();
  }

  cancel(): void {
    this.#stream.close(constants.NGHTTP2_CANCEL);
  }

  #receive(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#received += chunk.length;
    if (this.#received < PREFIX_BYTES) return;
    try {
      this.#expected ||= this.#readPrefix();
      if (this.#received < this.#expected) return;
      if (this.#received > this.#expected || this.#lastAnswer) throw new Error("expected one gRPC message");
    } catch (cause) {
      this.#waiting?.reject(unreadableAnswer(this.#endpoint, cause));
      this.#stream.destroy();
      return;
    }
    // Tensors come last in a message, so aligning its end aligns them.
    const answer = joinAligned(this.#chunks, this.#received).subarray(PREFIX_BYTES);
    this.#chunks = [];
    this.#received = 0;
    this.#expected = 0;
    if (this.#stream.writableEnded) this.#lastAnswer = answer;
    else {
      this.#waiting?.resolve(answer);
      this.#waiting = undefined;
    }
  }

  #readPrefix(): number {
    const [first] = this.#chunks;
    const prefix = first.length >= PREFIX_BYTES ? first : Buffer.concat(this.#chunks, PREFIX_BYTES);
    if (prefix[0] !== 0) throw new Error("expected an uncompressed gRPC message");
    checkLimit("the message", prefix.readUInt32BE(1), MAX_RESPONSE_BYTES);
    return PREFIX_BYTES + prefix.readUInt32BE(1);
  }

  #settle(): void {
    if (this.#lastAnswer && this.#fields["grpc-status"] === "0") this.#waiting?.resolve(this.#lastAnswer);
    else this.#waiting?.reject(this.#failure());
    // A closed stream lives on until a full collection, and should not keep tensors alive meanwhile.
    this.#waiting = undefined;
    this.#lastAnswer = undefined;
  }

  #failure(): Error {
    const { url } = this.#endpoint;
    const status = Number(this.#fields["grpc-status"]);
    if (status === 0) return unreadableAnswer(this.#endpoint, "the call ended without a message");
    if (status > 0) {
      const message = percentDecode(String(this.#fields["grpc-message"] ?? `gRPC status ${status}`));
      return new InferenceServerError(codeOfGrpcStatus(status), message, { status });
    }
    const httpStatus = Number(this.#fields[":status"] ?? 200);
    if (httpStatus !== 200)
      return new InferenceServerError(codeOfHttpStatus(httpStatus), `HTTP ${httpStatus} from ${url}`);
    if (this.#error) return new ConnectionError(url, (this.#error.cause ?? this.#error) as Error);
    return new ConnectionError(url, new Error("the call ended without a status"), true);
  }
}
