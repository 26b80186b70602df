import type { Stream, StreamMessageEvent } from "@libp2p/interface";
import { invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import { Uint8ArrayList } from "uint8arraylist";
import { unavailable } from "../../errors.js";
import { CALL_WINDOW_BYTES, MESSAGE_OVERHEAD_BYTES } from "../../limits.js";
import type { Budget } from "../../rpc/budget.js";
import { Call, type Outgoing } from "../../rpc/call.js";
import { afterPromises, BURST_BYTES } from "../turns.js";

/** How long a finished call waits for the other side to close its half of the stream. */
const LINGER_MS = 30_000;
/** yamux's largest window, all of which may arrive after a pause. */
const MAX_PAUSED_BYTES = 16 * 2 ** 20;

/** A call that has a libp2p stream to itself, as all of hivemind's do. */
export abstract class StreamCall extends Call {
  protected readonly serving: boolean;
  protected readonly received = new Uint8ArrayList();
  readonly #stream: Stream;
  readonly #outgoing: Uint8Array[] = [];
  #burst = 0;
  #remoteClosed = false;
  #wakeSender?: () => void;

  constructor(stream: Stream, budget: Budget) {
    super(budget);
    this.#stream = stream;
    this.serving = stream.direction === "inbound";
    stream.maxReadBufferLength = MAX_PAUSED_BYTES;
    stream.addEventListener("message", (event) => this.#onData(event));
    stream.addEventListener("remoteCloseWrite", () => this.#onRemoteClose());
    stream.addEventListener("idle", () => this.releaseReplies());
    stream.addEventListener("close", ({ error }) => {
      this.releaseReplies();
      if (!this.closed && !this.#remoteClosed) this.close(unavailable("the stream was cut", error));
    });
    if (stream.remoteWriteStatus !== "writable") queueMicrotask(() => this.#cut());
  }

  /** Consumes one frame of `received` if all of it is there, and says whether it was. */
  protected abstract parseFrame(): boolean;
  /** The server closed its side between two frames. */
  protected abstract onCleanClose(): void;

  override write(message: Outgoing): Promise<void> | undefined {
    if (this.serving && !this.closed) this.holdReply(message.length);
    return super.write(message);
  }

  override whenWritable(): Promise<void> | undefined {
    const stream = this.#stream;
    if (this.closed || (!stream.writableNeedsDrain && this.#burst < BURST_BYTES)) return undefined;
    this.#burst = 0;
    return new Promise<void>((resolve) => {
      this.#wakeSender = resolve;
      const nextTurn = () => setImmediate(resolve);
      stream.onDrain().then(nextTurn, nextTurn);
    }).then(() => this.whenWritable());
  }

  /** Frames that are ready together go out together. They must not change afterwards. */
  protected send(frame: Uint8Array): void {
    this.#burst += frame.length + MESSAGE_OVERHEAD_BYTES;
    if (this.#outgoing.push(frame) === 1) afterPromises(() => this.#flush());
  }

  protected takeBytes(offset: number, length: number): Uint8Array {
    const bytes = this.received.subarray(offset, offset + length);
    this.received.consume(offset + length);
    return new Uint8Array(bytes.buffer, bytes.byteOffset, length);
  }

  protected override deliver(message: Uint8Array): void {
    super.deliver(message);
    const full = this.hasUnreadMessages && this.unreadBytes >= CALL_WINDOW_BYTES;
    if (full && !this.awaitsEnd && !this.#remoteClosed && this.#stream.readStatus === "readable") {
      this.#stream.pause();
    }
  }

  protected override onRead(): void {
    // Deferred, because resuming delivers messages, and the reader is still being handed this one.
    if (this.#stream.readStatus === "paused" && !this.hasUnreadMessages) queueMicrotask(() => this.#resume());
  }

  protected override release(): void {
    const stream = this.#stream;
    this.received.consume(this.received.byteLength);
    this.#wakeSender?.();
    // A reset cancels the remote handler at once, where a close would wait behind unsent data.
    if (this.error && !this.serving) {
      stream.abort(this.error);
      return;
    }
    this.#flush();
    this.#resume();
    stream.close().then(
      () => {
        if (stream.status !== "open") return;
        const timer = setTimeout(
          () => stream.abort(unavailable("the peer never closed its side")),
          LINGER_MS,
        );
        timer.unref();
        stream.addEventListener("close", () => clearTimeout(timer));
      },
      (error) => stream.abort(error),
    );
  }

  #flush(): void {
    const frames = this.#outgoing.splice(0);
    if (frames.length === 0 || this.#stream.writeStatus !== "writable") return;
    try {
      this.#stream.send(frames.length === 1 ? frames[0] : Buffer.concat(frames));
    } catch (error) {
      this.#stream.abort(error as Error);
    }
  }

  #resume(): void {
    try {
      if (this.#stream.readStatus === "paused") this.#stream.resume();
    } catch (error) {
      // The buffered data has been delivered by now; only the window update could not be sent.
      this.#stream.abort(error as Error);
    }
  }

  #onData({ data }: StreamMessageEvent): void {
    if (this.closed) return;
    this.received.append(data);
    try {
      while (!this.closed && this.received.byteLength > 0 && this.parseFrame());
    } catch (error) {
      this.abort(
        error instanceof PollenError ? error : invalidArgument(`malformed frame: ${messageOf(error)}`),
      );
    }
  }

  #onRemoteClose(): void {
    if (this.closed) return;
    this.#remoteClosed = true;
    // yamux reports a frame's close flag before its data.
    queueMicrotask(() => {
      if (this.serving) return this.#cut();
      const intact = this.#stream.status !== "aborted";
      this.#resume();
      if (intact && this.received.byteLength === 0) this.onCleanClose();
      else this.#cut();
    });
  }

  #cut(): void {
    const cancelled = new PollenError("CANCELLED", "the caller closed the stream");
    this.close(this.serving ? cancelled : unavailable("the stream ended inside a message"));
  }
}
