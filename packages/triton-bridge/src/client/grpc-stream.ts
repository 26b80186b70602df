import { type ClientHttp2Stream, constants } from "node:http2";
import { FrameReader, writeMessage } from "../protocol/grpc-frames.js";
import type { Endpoint } from "./endpoint.js";
import { plainBytes } from "./grpc-answers.js";
import { GrpcStatus } from "./grpc-status.js";
import { MAX_RESPONSE_BYTES, unreadableAnswer } from "./transport.js";

/** One gRPC call, on which each message gets one answer and only one is outstanding at a time. */
export class GrpcStream {
  readonly #stream: ClientHttp2Stream;
  readonly #endpoint: Endpoint;
  #waiting: { resolve(answer: Buffer): void; reject(error: unknown): void } | undefined;
  readonly #reader = new FrameReader(MAX_RESPONSE_BYTES);
  /** The answer to the last message, which counts only once the status says so. */
  #lastAnswer: Buffer | undefined;
  readonly #status: GrpcStatus;

  constructor(stream: ClientHttp2Stream, endpoint: Endpoint) {
    this.#stream = stream;
    this.#endpoint = endpoint;
    this.#status = new GrpcStatus(stream);
    stream.on("data", (chunk: Buffer) => this.#receive(chunk));
    stream.on("end", () => stream.end());
    stream.on("close", () => this.#settle());
  }

  /** Whether another message can be sent. */
  get open(): boolean {
    const stream = this.#stream;
    return (
      stream.writable && !stream.closed && stream.session?.closed === false && !this.#reader.isInsideMessage
    );
  }

  /** The server was retiring the connection and did not look at this call. */
  get refused(): boolean {
    return this.#stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
  }

  send(message: readonly Uint8Array[], isLast: boolean): Promise<Buffer> {
    writeMessage(this.#stream, message, isLast);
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
    let answer: Buffer;
    try {
      const frames = this.#reader.read(chunk);
      if (frames.length === 0 && !this.#lastAnswer) return;
      if (frames.length > 1 || this.#reader.isInsideMessage || this.#lastAnswer)
        throw new Error("expected one gRPC message");
      answer = plainBytes(frames[0]);
    } catch (cause) {
      this.#waiting?.reject(unreadableAnswer(this.#endpoint, cause));
      this.#stream.destroy();
      return;
    }
    if (this.#stream.writableEnded) this.#lastAnswer = answer;
    else {
      this.#waiting?.resolve(answer);
      this.#waiting = undefined;
    }
  }

  #settle(): void {
    const failure = this.#waiting && this.#status.failure(this.#endpoint);
    if (this.#lastAnswer && !failure) this.#waiting?.resolve(this.#lastAnswer);
    else
      this.#waiting?.reject(failure ?? unreadableAnswer(this.#endpoint, "the call ended without a message"));
    // A closed stream lives on until a full collection, and should not keep tensors alive meanwhile.
    this.#waiting = undefined;
    this.#lastAnswer = undefined;
  }
}
