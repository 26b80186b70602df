import type { Stream } from "@libp2p/interface";
import { invalidArgument, limitExceeded, type PollenError } from "@pollen-ml/core";
import { unavailable } from "../../errors.js";
import { MAX_CONCURRENT_CALLS } from "../../limits.js";
import type { Budget } from "../../rpc/budget.js";
import type { Attempt, Call } from "../../rpc/call.js";
import type { Server } from "../../rpc/server.js";
import { type CallHost, NativeCall } from "./call.js";
import { Frame, readUint32, writeUint32 } from "./frames.js";
import { FrameReader } from "./reader.js";
import { FrameWriter } from "./writer.js";

const CALL_LIMIT = { name: "MAX_CONCURRENT_CALLS", max: MAX_CONCURRENT_CALLS, unit: "calls in flight" };
const MAX_TIMEOUT_MS = 2 ** 32 - 1;

export interface SessionOptions {
  readonly stream: Stream;
  readonly remoteId: string;
  readonly budget: Budget;
  /** Given on the side that accepted the stream. Only the other side opens calls. */
  readonly server?: Server;
  onClose(): void;
}

/** One kept stream and the calls on it. */
export class Session implements CallHost {
  readonly serving: boolean;
  readonly writer: FrameWriter;
  readonly budget: Budget;
  readonly #options: SessionOptions;
  readonly #calls = new Map<number, NativeCall>();
  readonly #queued = new Set<() => void>();
  /** Kept while the queue drains, because a new iterator steps over every entry that has been deleted. */
  #turns?: Iterator<() => void>;
  #lastId = 0;
  #failure?: PollenError;

  constructor(options: SessionOptions) {
    const { stream, remoteId } = options;
    this.#options = options;
    this.serving = options.server !== undefined;
    this.budget = options.budget;
    this.writer = new FrameWriter(stream, this.serving ? this.budget.unsent.pool : undefined);
    const reader = new FrameReader((type, id, payload) => this.#receive(type, id, payload));
    const lose = (cause?: unknown) => this.stop(unavailable(`lost the connection to ${remoteId}`, cause));
    stream.addEventListener("message", ({ data }) => {
      try {
        if (data instanceof Uint8Array) reader.push(data);
        else for (const chunk of data) reader.push(chunk);
      } catch (error) {
        lose(error);
      }
    });
    stream.addEventListener("remoteCloseWrite", () => lose());
    stream.addEventListener("close", ({ error }) => lose(error));
    if (stream.remoteWriteStatus !== "writable") queueMicrotask(lose);
  }

  open(handle: string, attempt: Attempt): Call | Promise<Call> {
    if (this.#failure) throw this.#failure;
    if (this.#calls.size >= MAX_CONCURRENT_CALLS) return this.#enqueue(handle, attempt);
    do this.#lastId = (this.#lastId + 1) & 0x3fffffff;
    while (this.#calls.has(this.#lastId));
    const { deadline } = attempt;
    const remaining = deadline === Infinity ? Infinity : Math.ceil(deadline - performance.now());
    const payload = openPayload(handle);
    writeUint32(payload, 0, remaining > MAX_TIMEOUT_MS ? 0 : Math.max(1, remaining));
    this.writer.write(Frame.OPEN, this.#lastId, payload);
    return this.#add(this.#lastId);
  }

  forget(id: number): void {
    this.#calls.delete(id);
    if (this.#queued.size === 0) return;
    this.#turns ??= this.#queued.values();
    const next = this.#turns.next().value;
    this.#queued.delete(next);
    next();
  }

  stop(error: PollenError): void {
    if (this.#failure) return;
    this.#failure = error;
    this.#options.onClose();
    for (const call of this.#calls.values()) call.close(error);
    for (const reject of this.#queued) reject();
    this.#queued.clear();
    this.writer.flush();
    this.writer.stop();
    this.#options.stream.abort(error);
  }

  #enqueue(handle: string, attempt: Attempt): Promise<Call> {
    return new Promise((resolve, reject) => {
      const start = () => (this.#failure ? reject(this.#failure) : resolve(this.open(handle, attempt)));
      this.#queued.add(start);
      attempt.leaveQueue = () => {
        this.#queued.delete(start);
        this.#turns = undefined;
      };
    });
  }

  #add(id: number): NativeCall {
    const call = new NativeCall(this, id);
    this.#calls.set(id, call);
    return call;
  }

  #receive(type: number, id: number, payload: Uint8Array): void {
    if (type > Frame.CREDIT || type < Frame.OPEN) throw invalidArgument(`unknown frame type ${type}`);
    // Frames of a call that this side has closed may still be on their way.
    if (type !== Frame.OPEN) this.#calls.get(id)?.receive(type, payload);
    else if (!this.#failure) this.#accept(id, payload);
  }

  #accept(id: number, payload: Uint8Array): void {
    const { server, remoteId } = this.#options;
    if (!server || this.#calls.has(id) || payload.length < 4)
      throw invalidArgument("malformed start of a call");
    const call = this.#add(id);
    if (this.#calls.size > MAX_CONCURRENT_CALLS) {
      call.abort(limitExceeded("the caller", this.#calls.size, CALL_LIMIT));
      return;
    }
    const handle = Buffer.from(payload.buffer, payload.byteOffset + 4, payload.length - 4).toString();
    void server.answer(call, handle, remoteId, readUint32(payload, 0) || undefined);
  }
}

let lastOpen = { handle: "", payload: Buffer.alloc(4) };

/** Room for the timeout, then the handle. Calls come in runs of one method, so the last is kept. */
function openPayload(handle: string): Uint8Array {
  if (lastOpen.handle !== handle) lastOpen = { handle, payload: Buffer.from(`\0\0\0\0${handle}`) };
  return lastOpen.payload;
}
