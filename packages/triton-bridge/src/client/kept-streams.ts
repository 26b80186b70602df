import type { StreamSource } from "./grpc-channel.js";
import type { GrpcStream } from "./grpc-stream.js";

/** Under the 100 that servers and proxies commonly allow a connection, so that other calls find room. */
const MAX_STREAMS = 64;
/** Short, so that a proxy keeps balancing load, and a server that is stopping does not wait. */
const LIFETIME_MS = 1000;

/**
 * gRPC's counterpart of keep-alive. Opening a call costs both ends more than a small inference does, so a
 * `ModelStreamInfer` call is used again, for one request at a time: each can still fail or be cancelled alone.
 */
export class KeptStreams implements StreamSource {
  readonly keepsStreams = true;
  readonly #open: () => GrpcStream;
  /** The streams opened since the last expiry. Older ones end when they are released. */
  readonly #young = new Set<GrpcStream>();
  readonly #idle: GrpcStream[] = [];
  #busy = 0;
  #expiry: NodeJS.Timeout | undefined;

  constructor(open: () => GrpcStream) {
    this.#open = open;
  }

  get hasRoom(): boolean {
    return this.#busy < MAX_STREAMS;
  }

  take(): GrpcStream {
    let stream = this.#idle.pop();
    for (; stream && !stream.open; stream = this.#idle.pop()) stream.end();
    if (!stream) {
      stream = this.#open();
      this.#young.add(stream);
      this.#expiry ??= setTimeout(() => this.expire(), LIFETIME_MS).unref();
    }
    this.#busy++;
    return stream;
  }

  release(stream: GrpcStream): void {
    this.#busy--;
    if (this.#young.has(stream)) this.#idle.push(stream);
    else stream.end();
  }

  expire(): void {
    clearTimeout(this.#expiry);
    this.#expiry = undefined;
    this.#young.clear();
    for (const stream of this.#idle.splice(0)) stream.end();
  }
}
