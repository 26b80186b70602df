import { checkLimit, invalidArgument, type Limit, type PollenError } from "@pollen-ml/core";
import { decodeError, encodeError } from "../../errors.js";
import type { Outgoing } from "../../rpc/call.js";
import { RPCError } from "./messages.js";
import { StreamCall } from "./stream-call.js";

const MESSAGE = 0;
const ERROR = 1;
const HEADER_BYTES = 9;
const ERROR_LIMIT: Limit = { name: "ERROR_LIMIT", max: 2 ** 20, unit: "bytes" };

/**
 * A frame is a marker, a big-endian 64-bit length and a payload. The caller ends its input with an empty
 * error frame and keeps its side open; the server ends by closing, after an error frame if it failed.
 */
export class StreamingCall extends StreamCall {
  #next?: { marker: number; length: number };

  protected override sendMessage(message: Outgoing): undefined {
    this.#sendFrame(MESSAGE, message);
  }

  protected override sendEnd(): void {
    if (this.serving) this.close();
    else this.#sendFrame(ERROR, new Uint8Array(0));
  }

  protected override sendAbort(error: PollenError): void {
    if (this.serving) this.#sendFrame(ERROR, RPCError.encode({ message: encodeError(error) }));
  }

  protected override onCleanClose(): void {
    if (this.closed) return;
    this.deliverEnd();
    this.close();
  }

  protected override parseFrame(): boolean {
    this.#next ??= this.#parseHeader();
    if (!this.#next || this.received.byteLength < HEADER_BYTES + this.#next.length) return false;
    const { marker, length } = this.#next;
    this.#next = undefined;
    const payload = this.takeBytes(HEADER_BYTES, length);
    if (marker === MESSAGE) this.deliver(payload);
    else if (this.serving) this.deliverEnd();
    else this.close(decodeError(RPCError.decode(payload).message));
    return true;
  }

  #parseHeader(): { marker: number; length: number } | undefined {
    const marker = this.received.get(0);
    if (marker !== MESSAGE && marker !== ERROR) throw invalidArgument(`unknown frame marker ${marker}`);
    if (this.remoteEnded) throw invalidArgument("a frame follows the end of the input");
    if (this.received.byteLength < HEADER_BYTES) return undefined;
    const length = Number(this.received.getBigUint64(1));
    if (marker === ERROR) checkLimit("an error", length, ERROR_LIMIT);
    else if (!this.admit(length)) return undefined;
    return { marker, length };
  }

  #sendFrame(marker: number, payload: Outgoing): void {
    const header = Buffer.allocUnsafe(HEADER_BYTES);
    header[0] = marker;
    header.writeBigUInt64BE(BigInt(payload.length), 1);
    this.send(Buffer.concat(payload instanceof Uint8Array ? [header, payload] : [header, ...payload]));
  }
}
