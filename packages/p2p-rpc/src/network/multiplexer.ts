import { yamux } from "@chainsafe/libp2p-yamux";
import type { MessageStream, StreamMuxer, StreamMuxerFactory } from "@libp2p/interface";
import { Uint8ArrayList } from "uint8arraylist";
import { afterPromises } from "../framing/turns.js";
import { MAX_CONCURRENT_CALLS } from "../limits.js";
import { dropWhenSilent } from "./heartbeat.js";

/** Bounds what a bulk transfer can put ahead of a small call on the same stream. */
const NEAR_WINDOW_BYTES = 2 * 2 ** 20;
/** From this round trip on, that window would not fill a gigabit link, and the wait behind it matters less. */
const FAR_ROUND_TRIP_MS = 16;
const FAR_WINDOW_BYTES = 4 * 2 ** 20;
/** Frames are gathered up to this size. Larger writes gain nothing by waiting. */
const GATHER_BYTES = 32 * 1024;
/** A quarter of yamux's smallest window, so that credit which is held back never stalls a sender. */
const HELD_CREDIT_BYTES = 64 * 1024;
const YAMUX_HEADER_BYTES = 12;
const YAMUX_WINDOW_UPDATE = 1;

interface Yamux extends StreamMuxer {
  streamOptions: object;
  /** Resolves to the round trip in ms. */
  ping(): Promise<number>;
}

/** The credit that a frame grants, if that is all it does. */
function creditOf(frame: Uint8Array | Uint8ArrayList): number | undefined {
  if (!(frame instanceof Uint8Array) || frame.length !== YAMUX_HEADER_BYTES) return undefined;
  if (frame[1] !== YAMUX_WINDOW_UPDATE || frame[2] !== 0 || frame[3] !== 0) return undefined;
  return frame[8] * 2 ** 24 + (frame[9] << 16) + (frame[10] << 8) + frame[11];
}

/**
 * yamux encrypts and writes each frame by itself, and answers each one that it reads with a window update.
 * This makes one write of a turn's frames, and lets small updates wait for a frame to travel with.
 * Returns the function that writes what is waiting.
 */
function gatherFrames(connection: MessageStream): () => boolean {
  const send = connection.send.bind(connection);
  let waiting = new Uint8ArrayList();
  let heldCredit = 0;
  let scheduled = false;

  function flush(): boolean {
    const frames = waiting;
    waiting = new Uint8ArrayList();
    heldCredit = 0;
    if (frames.byteLength === 0 || connection.status !== "open") return true;
    try {
      return send(frames.byteLength < GATHER_BYTES ? frames.subarray() : frames);
    } catch (error) {
      connection.abort(error as Error);
      return false;
    }
  }

  function flushScheduled(): void {
    scheduled = false;
    flush();
  }

  connection.send = (frame) => {
    // Throws, as yamux expects of a closed connection.
    if (connection.status !== "open") return send(frame);
    waiting.append(frame);
    if (waiting.byteLength >= GATHER_BYTES) return flush();
    heldCredit += creditOf(frame) ?? HELD_CREDIT_BYTES;
    if (heldCredit >= HELD_CREDIT_BYTES && !scheduled) {
      scheduled = true;
      afterPromises(flushScheduled);
    }
    return !connection.writableNeedsDrain;
  };
  return flush;
}

async function widenIfFar(muxer: Yamux): Promise<void> {
  if ((await muxer.ping()) < FAR_ROUND_TRIP_MS) return;
  const wider = { maxStreamWindowSize: FAR_WINDOW_BYTES };
  muxer.streamOptions = { ...muxer.streamOptions, ...wider };
  for (const stream of muxer.streams) Object.assign(stream, wider);
}

export function multiplexer(): StreamMuxerFactory {
  const factory = yamux({
    maxInboundStreams: 2 * MAX_CONCURRENT_CALLS,
    maxOutboundStreams: 2 * MAX_CONCURRENT_CALLS,
    maxEarlyStreams: MAX_CONCURRENT_CALLS,
    streamOptions: { maxStreamWindowSize: NEAR_WINDOW_BYTES },
  })();
  const create = factory.createStreamMuxer.bind(factory);
  factory.createStreamMuxer = (connection) => {
    const flush = gatherFrames(connection);
    const muxer = create(connection);
    dropWhenSilent(connection, () => muxer.ping());
    widenIfFar(muxer as unknown as Yamux).catch(() => {});
    // libp2p closes the socket straight after either of these.
    const close = muxer.close.bind(muxer);
    const abort = muxer.abort.bind(muxer);
    muxer.close = (options) => close(options).finally(flush);
    muxer.abort = (error) => {
      abort(error);
      flush();
    };
    return muxer;
  };
  return factory;
}
