import { invalidArgument, type PollenError } from "@pollen-ml/core";
import { decodeError, encodeError } from "../../errors.js";
import { CALL_WINDOW_BYTES, MESSAGE_OVERHEAD_BYTES } from "../../limits.js";
import type { Budget } from "../../rpc/budget.js";
import { Call, joined, type Outgoing } from "../../rpc/call.js";
import { allocate, Frame, MAX_PAYLOAD_BYTES, readUint32, uint32 } from "./frames.js";
import type { FrameWriter } from "./writer.js";

const CREDIT_BATCH_BYTES = CALL_WINDOW_BYTES / 4;

export interface CallHost {
  readonly serving: boolean;
  readonly writer: FrameWriter;
  readonly budget: Budget;
  forget(id: number): void;
}

/** A call on a kept stream. A message may start while any credit is left, so one may be larger than the window. */
export class NativeCall extends Call {
  readonly #host: CallHost;
  readonly #id: number;
  #credit = CALL_WINDOW_BYTES;
  #creditOwed = 0;
  #wakeSender?: () => void;
  #partial?: Uint8Array;
  #partialLength = 0;

  constructor(host: CallHost, id: number) {
    super(host.budget);
    this.#host = host;
    this.#id = id;
  }

  receive(type: number, payload: Uint8Array): void {
    if (type === Frame.MESSAGE) {
      if (this.#mayReceive(payload.length)) this.deliver(payload);
    } else if (type === Frame.END && !this.#partial) {
      this.deliverEnd();
      if (!this.#host.serving) this.close();
    } else if (type === Frame.FRAGMENT) this.#receiveFragment(payload);
    else if (type === Frame.ABORT) this.close(decodeError(new TextDecoder().decode(payload)));
    else if (type === Frame.CREDIT && payload.length === 4) {
      this.#credit += readUint32(payload, 0);
      this.#wakeSender?.();
    } else if (type === Frame.BEGIN && payload.length === 4) {
      const length = readUint32(payload, 0);
      if (this.#mayReceive(length)) this.#partial = allocate(length);
    } else this.abort(invalidArgument(`unexpected frame of type ${type}`));
  }

  override whenWritable(): Promise<void> | undefined {
    const { writer } = this.#host;
    if (this.closed || (this.#credit > 0 && !writer.congested)) return undefined;
    return new Promise<void>((resolve) => {
      this.#wakeSender = resolve;
      if (this.#credit > 0) writer.whenClear(resolve);
    }).then(() => (this.#credit > 0 ? undefined : this.whenWritable()));
  }

  protected override sendMessage(message: Outgoing): Promise<void> | undefined {
    const { writer } = this.#host;
    this.#credit -= message.length + MESSAGE_OVERHEAD_BYTES;
    if (message.length <= MAX_PAYLOAD_BYTES) {
      writer.write(Frame.MESSAGE, this.#id, joined(message));
      return undefined;
    }
    if (this.#host.serving) this.holdReply(message.length);
    return writer.transfer(this.#id, message).then(() => this.releaseReplies());
  }

  protected override sendEnd(): void {
    this.#host.writer.write(Frame.END, this.#id);
    if (this.#host.serving) this.close();
  }

  protected override sendAbort(error: PollenError): void {
    this.#host.writer.write(Frame.ABORT, this.#id, Buffer.from(encodeError(error)));
  }

  protected override onRead(bytes: number): void {
    this.#creditOwed += bytes;
    if (this.#creditOwed < CREDIT_BATCH_BYTES) return;
    this.#host.writer.write(Frame.CREDIT, this.#id, uint32(this.#creditOwed));
    this.#creditOwed = 0;
  }

  protected override release(): void {
    this.#partial = undefined;
    this.#host.writer.drop(this.#id);
    this.#host.forget(this.#id);
    this.#wakeSender?.();
  }

  #mayReceive(length: number): boolean {
    if (this.#partial || this.remoteEnded) this.abort(invalidArgument("a message arrived out of turn"));
    else if (this.unreadBytes >= CALL_WINDOW_BYTES)
      this.abort(invalidArgument("a message arrived without credit"));
    else return this.admit(length);
    return false;
  }

  #receiveFragment(piece: Uint8Array): void {
    const message = this.#partial;
    if (!message || this.#partialLength + piece.length > message.length) {
      this.abort(invalidArgument("a fragment does not fit its message"));
      return;
    }
    message.set(piece, this.#partialLength);
    this.#partialLength += piece.length;
    if (this.#partialLength < message.length) return;
    this.#partial = undefined;
    this.#partialLength = 0;
    this.deliver(message);
  }
}
