import { randomFillSync } from "node:crypto";
import type { Stream } from "@libp2p/interface";
import { checkLimit, invalidArgument, type Limit, type PollenError } from "@pollen-ml/core";
import * as varint from "uint8-varint";
import { decodeError, encodeError, unavailable } from "../../errors.js";
import type { Budget } from "../../rpc/budget.js";
import { joined, type Outgoing } from "../../rpc/call.js";
import { Envelope } from "./messages.js";
import { StreamCall } from "./stream-call.js";

const ENVELOPE_LIMIT: Limit = {
  name: "hivemind's unary limit; use a stream",
  max: 4 * 2 ** 20,
  unit: "bytes",
};
const CALL_ID_BYTES = 16;
const MAX_PREFIX_BYTES = 5;

/** Each side writes one envelope behind its varint length. The caller keeps its side open until the reply. */
export class UnaryCall extends StreamCall {
  readonly #callee?: Uint8Array;
  readonly #handle: string;
  #callId?: Uint8Array;

  /** `callee` is the id of the peer that is called, on the calling side. */
  constructor(stream: Stream, budget: Budget, callee?: Uint8Array) {
    super(stream, budget);
    this.#callee = callee;
    this.#handle = stream.protocol;
  }

  protected override sendMessage(message: Outgoing): undefined {
    const data = joined(message);
    if (this.#callee) {
      this.#callId = randomFillSync(new Uint8Array(CALL_ID_BYTES));
      this.#sendEnvelope({
        callId: this.#callId,
        callUnary: { peer: this.#callee, proto: this.#handle, data },
      });
    } else this.#reply({ response: data });
  }

  protected override sendEnd(): void {
    if (this.serving) this.close();
  }

  protected override sendAbort(error: PollenError): void {
    if (this.serving) this.#reply({ error: Buffer.from(encodeError(error)) });
  }

  protected override onCleanClose(): void {
    this.close(unavailable("the peer closed the stream without a reply"));
  }

  protected override parseFrame(): boolean {
    if (this.remoteEnded) throw invalidArgument("bytes follow a unary request");
    const prefix = this.received.subarray(0, Math.min(MAX_PREFIX_BYTES, this.received.byteLength));
    const prefixLength = prefix.findIndex((byte) => byte < 0x80) + 1;
    if (prefixLength === 0 && prefix.length < MAX_PREFIX_BYTES) return false;
    const length = prefixLength === 0 ? Infinity : varint.decode(prefix);
    checkLimit("a unary message", length, ENVELOPE_LIMIT);
    if (this.unreadBytes === 0 && !this.admit(length)) return false;
    if (this.received.byteLength < prefixLength + length) return false;
    this.#receive(Envelope.decode(this.takeBytes(prefixLength, length)));
    return true;
  }

  #receive({ callId, callUnary, unaryResponse }: Envelope): void {
    const expected = this.serving
      ? callId.length === CALL_ID_BYTES
      : this.#callId && Buffer.compare(callId, this.#callId) === 0;
    if (!expected) throw invalidArgument("a unary message has the wrong call id");
    this.#callId = callId;
    if (!this.serving && unaryResponse?.result === "error") {
      this.close(decodeError(new TextDecoder().decode(unaryResponse.error)));
      return;
    }
    const message = this.serving ? callUnary?.data : unaryResponse?.result && unaryResponse.response;
    if (!message) throw invalidArgument("a unary message has no content");
    this.deliver(message);
    this.deliverEnd();
    if (!this.serving) this.close();
  }

  #reply(unaryResponse: Envelope["unaryResponse"]): void {
    // Without a call id the caller could not match a reply, so a bad request gets a bare close.
    if (this.#callId) this.#sendEnvelope({ callId: this.#callId, unaryResponse });
  }

  #sendEnvelope(envelope: Envelope): void {
    const encoded = Envelope.encode(envelope);
    checkLimit("a unary message", encoded.length, ENVELOPE_LIMIT);
    this.send(Buffer.concat([varint.encode(encoded.length), encoded]));
  }
}
