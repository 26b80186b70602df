import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { status } from "@grpc/grpc-js";
import { invalidArgument, MAX_TIMER_MS, messageOf, toPollenError } from "@pollen-ml/core";
import { type Frame, FrameReader, PREFIX_BYTES, writeMessage } from "../../protocol/grpc-frames.js";
import { inferenceService, type ModelInferRequest } from "../../protocol/index.js";
import { type Intake, tooManyRequests } from "../intake.js";
import { type GrpcError, grpcError } from "./errors.js";

export interface CallListener {
  onRequest(message: ModelInferRequest, bytes: number): void;
  /** The caller has sent its last request. */
  onLast(): void;
  /** The call is over, and nothing more can be written. */
  onClose(): void;
}

const HEADERS = {
  ":status": 200,
  "content-type": "application/grpc+proto",
  "grpc-accept-encoding": "identity,deflate,gzip",
};
const WITH_TRAILERS = { waitForTrailers: true };
const OK = { "grpc-status": status.OK };
const MS_PER_UNIT: Readonly<Record<string, number>> = { H: 36e5, M: 6e4, S: 1e3, m: 1, u: 1e-3, n: 1e-6 };
/** A caller whose network is cut never closes, and would keep its part of the budget for ever. */
const MAX_SILENCE_MS = 300_000;
const SILENT = {
  code: status.DEADLINE_EXCEEDED,
  details: `nothing more of the message came for ${MAX_SILENCE_MS / 1000} s`,
};

/**
 * A `ModelInfer` or `ModelStreamInfer` call, straight on its HTTP/2 stream. grpc-js copies each tensor three
 * more times, keeps the copies until a full collection, and has no budget for messages that are arriving.
 */
export class InferenceCall {
  readonly headers: IncomingHttpHeaders;
  readonly #stream: ServerHttp2Stream;
  readonly #intake: Intake;
  /** Both are dropped when the call ends, since a closed stream lives on until a full collection. */
  #reader: FrameReader | undefined;
  #listener: CallListener | undefined;
  /** Whole messages that the listener has not had yet. */
  readonly #frames: Frame[] = [];
  #heldBytes = 0;
  #paused = false;
  #decompressing = false;
  #sawLast = false;
  #trailers: Record<string, string | number> = OK;
  #deadline: NodeJS.Timeout | undefined;
  #silence: NodeJS.Timeout | undefined;
  #drained: Promise<void> | undefined;
  #onDrained: (() => void) | undefined;

  constructor(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, intake: Intake) {
    this.headers = headers;
    this.#stream = stream;
    this.#intake = intake;
    this.#reader = new FrameReader(intake.limit);
    // A stream that fails also closes.
    stream.on("error", () => {}).on("close", () => this.#close());
    stream.on("data", (chunk: Buffer) => this.#receive(chunk));
    stream.on("end", () => {
      this.#sawLast = true;
      this.#deliver();
    });
    const timeout = headers["grpc-timeout"] as string | undefined;
    const timeoutMs = timeout ? Number.parseInt(timeout, 10) * MS_PER_UNIT[timeout.slice(-1)] : Infinity;
    if (timeoutMs <= MAX_TIMER_MS) {
      const expired = { code: status.DEADLINE_EXCEEDED, details: "the call's deadline has passed" };
      this.#deadline = setTimeout(() => this.end(expired), timeoutMs);
    }
  }

  listen(listener: CallListener): void {
    this.#listener = listener;
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    if (!this.#paused) return;
    this.#paused = false;
    this.#deliver();
  }

  /** Resolves when the caller has read enough for more to be written, or has left. */
  write(message: readonly Uint8Array[]): Promise<void> | undefined {
    if (!this.#begin() || writeMessage(this.#stream, message, false)) return undefined;
    this.#drained ??= new Promise((resolve) => {
      this.#onDrained = resolve;
      this.#stream.once("drain", () => {
        this.#drained = undefined;
        resolve();
      });
    });
    return this.#drained;
  }

  /** Ends the call well, with this as its last message. */
  answer(message: readonly Uint8Array[]): void {
    if (this.#begin()) writeMessage(this.#stream, message, true);
    this.#close();
  }

  end(error?: GrpcError): void {
    const stream = this.#stream;
    if (this.#isOpen) {
      if (error) this.#trailers = { "grpc-status": error.code, "grpc-message": encodeURI(error.details) };
      if (stream.headersSent) stream.end();
      else stream.respond({ ...HEADERS, ...this.#trailers }, { endStream: true });
    }
    this.#close();
  }

  get #isOpen(): boolean {
    return this.#reader !== undefined && !this.#stream.destroyed && !this.#stream.closed;
  }

  #begin(): boolean {
    const stream = this.#stream;
    if (!this.#isOpen) return false;
    if (!stream.headersSent) {
      stream.respond(HEADERS, WITH_TRAILERS);
      stream.on("wantTrailers", () => stream.sendTrailers(this.#trailers));
    }
    return true;
  }

  #receive(chunk: Buffer): void {
    if (!this.#reader) return;
    this.#hold(chunk.length);
    try {
      for (const frame of this.#reader.read(chunk)) this.#frames.push(frame);
      if (this.#frames.length === 0 && this.#intake.freeBytes < 0) throw tooManyRequests();
    } catch (error) {
      this.#refuse(error);
    }
    this.#deliver();
  }

  #deliver(): void {
    while (this.#frames.length > 0 && !this.#paused && !this.#decompressing) {
      const { isCompressed, bytes } = this.#frames.shift() as Frame;
      this.#hold(-PREFIX_BYTES - bytes.length);
      if (isCompressed) void this.#decompress(bytes);
      else this.#decode(bytes);
    }
    if (!this.#reader) return;
    clearTimeout(this.#silence);
    if (this.#paused || this.#decompressing) this.#stream.pause();
    else if (!this.#sawLast) this.#awaitMore(this.#reader);
    else if (this.#reader.isInsideMessage) this.#refuse(invalidArgument("the call ended inside a message"));
    else this.#listener?.onLast();
  }

  #awaitMore({ isInsideMessage }: FrameReader): void {
    if (isInsideMessage) this.#silence = setTimeout(() => this.end(SILENT), MAX_SILENCE_MS);
    this.#stream.resume();
  }

  async #decompress(bytes: Buffer): Promise<void> {
    this.#decompressing = true;
    try {
      this.#decode(await this.#intake.decompress(bytes, String(this.headers["grpc-encoding"] ?? "identity")));
    } catch (error) {
      this.#refuse(error);
    }
    this.#decompressing = false;
    this.#deliver();
  }

  #decode(bytes: Buffer): void {
    try {
      this.#listener?.onRequest(inferenceService.ModelInfer.requestDeserialize(bytes), bytes.length);
    } catch (error) {
      this.end(grpcError(new Error(`cannot read the request: ${messageOf(error)}`)));
    }
  }

  /** gRPC has a status of its own for a message that is too large. */
  #refuse(error: unknown): void {
    const isTooLarge = toPollenError(error).code === "LIMIT_EXCEEDED";
    this.end({ ...grpcError(error), ...(isTooLarge && { code: status.RESOURCE_EXHAUSTED }) });
  }

  #hold(bytes: number): void {
    this.#heldBytes += bytes;
    this.#intake.freeBytes -= bytes;
  }

  #close(): void {
    if (!this.#reader) return;
    this.#reader = undefined;
    this.#frames.length = 0;
    this.#hold(-this.#heldBytes);
    clearTimeout(this.#deadline);
    clearTimeout(this.#silence);
    this.#onDrained?.();
    // What the caller still sends is dropped, so that it gets to read the status.
    this.#stream.resume();
    this.#listener?.onClose();
    this.#listener = undefined;
  }
}
