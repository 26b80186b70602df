import { type ErrorCode, invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import { Uint8ArrayList } from "uint8arraylist";
import type { Call, Outgoing } from "./call.js";
import type { Method } from "./types.js";

type Side = "request" | "response";

/** Pieces that are smaller on average are cheaper to join than to walk. */
const MIN_PIECE_BYTES = 32 * 1024;
const ENCODE_FAILURE: Record<Side, ErrorCode> = { request: "INVALID_ARGUMENT", response: "INTERNAL" };
const DECODE_FAILURE: Record<Side, ErrorCode> = { request: "INVALID_ARGUMENT", response: "DATA_LOSS" };

/** A codec's own limit keeps its code, so that the caller knows to send less. */
function codeOf(cause: unknown, usual: ErrorCode): ErrorCode {
  return cause instanceof PollenError && cause.code === "LIMIT_EXCEEDED" ? cause.code : usual;
}

function gather(pieces: readonly Uint8Array[]): Outgoing {
  if (pieces.length === 1) return pieces[0];
  const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
  return length / pieces.length < MIN_PIECE_BYTES
    ? Buffer.concat(pieces, length)
    : Uint8ArrayList.fromUint8Arrays([...pieces], length);
}

export function encodeMessage(method: Method, side: Side, message: unknown): Outgoing {
  try {
    const codec = method[side];
    // A handler that has returned may reuse its memory, where a caller or a generator is still waiting.
    const mayView = side === "request" || method.responseStream;
    if (mayView && codec.encodePieces) return gather(codec.encodePieces(message));
    const encoded = codec.encode(message);
    if (encoded instanceof Uint8Array) return encoded;
    throw new TypeError("its codec did not return a Uint8Array");
  } catch (cause) {
    const problem = `cannot encode the ${side} of ${method.handle}: ${messageOf(cause)}`;
    throw new PollenError(codeOf(cause, ENCODE_FAILURE[side]), problem, { cause });
  }
}

export function decodeMessage(method: Method, side: Side, encoded: Uint8Array): unknown {
  try {
    return method[side].decode(encoded);
  } catch (cause) {
    const problem = `cannot decode the ${side} of ${method.handle}: ${messageOf(cause)}`;
    throw new PollenError(codeOf(cause, DECODE_FAILURE[side]), problem, { cause });
  }
}

export async function writeOne(call: Call, encoded: Outgoing): Promise<void> {
  const writing = call.write(encoded);
  if (writing) await writing;
  call.end();
}

/** Pulls from `source` only as fast as the other side reads, and ends `source` when the call closes. */
export async function writeAll(call: Call, method: Method, side: Side, source: unknown): Promise<void> {
  const iterable = source as Partial<AsyncIterable<unknown> & Iterable<unknown>> | undefined;
  const iterator = iterable?.[Symbol.asyncIterator]?.() ?? iterable?.[Symbol.iterator]?.();
  if (!iterator) throw invalidArgument(`the ${side} of ${method.handle} must be iterable`);
  let exhausted = false;
  call.onClose(() => {
    // Deferred, as a generator cannot be ended while it runs. What it throws on the way out has nowhere to go.
    if (!exhausted)
      Promise.resolve()
        .then(() => iterator.return?.())
        .catch(() => {});
  });
  while (!call.closed) {
    const next = await iterator.next();
    exhausted = next.done === true;
    if (exhausted) break;
    const writing = call.write(encodeMessage(method, side, next.value));
    if (writing) await writing;
    const congestion = call.whenWritable();
    if (congestion) await congestion;
  }
  call.end();
}
