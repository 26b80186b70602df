import { invalidArgument, limitExceeded, PollenError } from "@pollen-ml/core";
import type { Uint8ArrayList } from "uint8arraylist";
import { MESSAGE_OVERHEAD_BYTES } from "../limits.js";
import type { Budget } from "./budget.js";

/** An encoded message, whole or in pieces. */
export type Outgoing = Uint8Array | Uint8ArrayList;

export const joined = (message: Outgoing): Uint8Array =>
  message instanceof Uint8Array ? message : message.subarray();

/** A call that has yet to open. */
export interface Attempt {
  /** On `performance.now()`. */
  readonly deadline: number;
  /** Set once the caller has given up. */
  failure?: PollenError;
  /** Set by the queue that it waits in. */
  leaveQueue?(): void;
}

interface Reader {
  /** Wants the only message, once the other side has ended. */
  readonly single: boolean;
  resolve(message: Uint8Array | undefined): void;
  reject(error: PollenError): void;
}

/** One end of one call, as encoded messages. Each framing supplies the sending half. */
export abstract class Call {
  /** Nothing more will be sent or received. Messages that arrived may still be read. */
  closed = false;
  /** Why the call closed, unless it succeeded. */
  error?: PollenError;
  /** Bytes announced or received and not yet read, with each message's overhead. */
  protected unreadBytes = 0;
  protected remoteEnded = false;
  readonly #budget: Budget;
  #inbox: Uint8Array[] = [];
  #reader?: Reader;
  #unsentBytes = 0;
  #closeListeners?: (() => void)[];

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  /** Returns a promise if the next message must wait for the reader or the network. It never rejects. */
  abstract whenWritable(): Promise<void> | undefined;
  /** Returns a promise if nothing else may be sent yet, because the message is still being taken. */
  protected abstract sendMessage(message: Outgoing): Promise<void> | undefined;
  protected abstract sendEnd(): void;
  protected abstract sendAbort(error: PollenError): void;
  /** The reader took this many bytes, so the other side may send more. */
  protected abstract onRead(bytes: number): void;
  protected abstract release(): void;

  write(message: Outgoing): Promise<void> | undefined {
    if (this.closed) return undefined;
    const oversized = this.#checkSize(message.length);
    if (oversized) throw oversized;
    return this.sendMessage(message);
  }

  end(): void {
    if (!this.closed) this.sendEnd();
  }

  /** The next message, or `undefined` after the last. */
  read(): Promise<Uint8Array | undefined> {
    return new Promise((resolve, reject) => this.#serve({ single: false, resolve, reject }));
  }

  readOnly(): Promise<Uint8Array> {
    return new Promise((resolve, reject) => this.#serve({ single: true, resolve, reject } as Reader));
  }

  onClose(listener: () => void): void {
    if (this.closed) listener();
    else if (this.#closeListeners) this.#closeListeners.push(listener);
    else this.#closeListeners = [listener];
  }

  /** Fails the call from this side, drops what is unread and tells the other side. */
  abort(error: PollenError): void {
    if (this.closed) return;
    this.#inbox = [];
    this.sendAbort(error);
    this.close(error);
  }

  /** For framings. A reader gets `error` after the messages that arrived before it. */
  close(error?: PollenError): void {
    if (this.closed) return;
    this.closed = true;
    this.error = error;
    this.#budget.unread.add(-this.unreadBytes);
    this.unreadBytes = 0;
    this.release();
    this.#wake();
    if (this.#closeListeners) for (const listener of this.#closeListeners) listener();
  }

  /** Call before spending memory on a message. Aborts the call and returns false if it may not be received. */
  protected admit(length: number): boolean {
    const { unread } = this.#budget;
    const cost = length + MESSAGE_OVERHEAD_BYTES;
    const refusal = this.#checkSize(length) ?? unread.refusal(cost);
    if (refusal) {
      this.abort(refusal);
      return false;
    }
    unread.add(cost);
    this.unreadBytes += cost;
    return true;
  }

  /** Counts a reply until `releaseReplies`. Throws if the caller asks for much more than it reads. */
  protected holdReply(length: number): void {
    const { unsent, limits } = this.#budget;
    // A lone reply may be as large as a message.
    const refusal = unsent.refusal(Math.min(length, limits.maxBufferedBytes));
    if (refusal) throw refusal;
    unsent.add(length);
    this.#unsentBytes += length;
  }

  protected releaseReplies(): void {
    this.#budget.unsent.add(-this.#unsentBytes);
    this.#unsentBytes = 0;
  }

  protected get hasUnreadMessages(): boolean {
    return this.#inbox.length > 0;
  }

  /** The reader will take nothing until the other side ends. */
  protected get awaitsEnd(): boolean {
    return this.#reader?.single === true;
  }

  protected deliver(message: Uint8Array): void {
    this.#inbox.push(message);
    this.#wake();
  }

  protected deliverEnd(): void {
    this.remoteEnded = true;
    this.#wake();
  }

  #checkSize(length: number): PollenError | undefined {
    const max = this.#budget.limits.maxMessageBytes;
    if (length <= max) return undefined;
    return limitExceeded("a message", length, { name: "maxMessageBytes", max, unit: "bytes" });
  }

  #wake(): void {
    const reader = this.#reader;
    this.#reader = undefined;
    if (reader) this.#serve(reader);
  }

  #serve(reader: Reader): void {
    const waiting = this.#inbox.length;
    if (reader.single && (waiting > 1 || (waiting === 0 && this.remoteEnded && !this.error))) {
      reader.reject(invalidArgument(`expected one message, got ${waiting > 1 ? "a stream" : "none"}`));
    } else if (waiting > 0 && (!reader.single || this.remoteEnded)) reader.resolve(this.#take());
    else if (this.error) reader.reject(this.error);
    else if (this.remoteEnded) reader.resolve(undefined);
    else if (this.closed) reader.reject(new PollenError("CANCELLED", "the call has already been answered"));
    else this.#reader = reader;
  }

  #take(): Uint8Array {
    const message = this.#inbox.shift() as Uint8Array;
    if (!this.closed) {
      const cost = message.length + MESSAGE_OVERHEAD_BYTES;
      this.#budget.unread.add(-cost);
      this.unreadBytes -= cost;
      if (!this.remoteEnded) this.onRead(cost);
    }
    return message;
  }
}
