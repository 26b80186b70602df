import type { Stream } from "@libp2p/interface";
import { checkLimit, type Limit } from "@pollen-ml/core";
import { Uint8ArrayList } from "uint8arraylist";
import { MAX_CONCURRENT_CALLS } from "../../limits.js";
import { type Pool, RESERVED_BYTES } from "../../rpc/budget.js";
import type { Outgoing } from "../../rpc/call.js";
import { afterPromises, BURST_BYTES } from "../turns.js";
import { allocate, Frame, HEADER_BYTES, MAX_PAYLOAD_BYTES, uint32, writeUint32 } from "./frames.js";

const SLAB_BYTES = 16 * 1024;
/** Large messages that are interleaved. The rest wait, so that the reader never holds many half-received. */
const PARALLEL_TRANSFERS = 4;
/** Each call waits after one frame, so only a peer that sends calls and never reads gets this far. */
const BACKLOG_LIMIT: Limit = {
  name: "BACKLOG_LIMIT",
  max: 2 * MAX_CONCURRENT_CALLS * MAX_PAYLOAD_BYTES,
  unit: "bytes",
};

interface Transfer {
  readonly id: number;
  readonly message: Outgoing;
  readonly done: () => void;
  sent: number;
}

/** Gathers the frames of one turn of the event loop into one write. Small messages overtake large ones. */
export class FrameWriter {
  readonly #stream: Stream;
  readonly #pool: Pool | undefined;
  /** What the stream has yet to take, as the pool counts it. */
  #backlog = 0;
  #slab: Uint8Array = new Uint8Array(0);
  #start = 0;
  #end = 0;
  #batch = new Uint8ArrayList();
  #burst = 0;
  #flushScheduled = false;
  #turn?: NodeJS.Immediate;
  #transfers: Transfer[] = [];
  #waiting: (() => void)[] = [];

  /** With a `pool`, the frames that wait in the stream count towards it. */
  constructor(stream: Stream, pool?: Pool) {
    this.#stream = stream;
    this.#pool = pool;
    stream.addEventListener("idle", () => this.#countBacklog(0));
    stream.addEventListener("drain", () => this.#scheduleTurn());
  }

  get congested(): boolean {
    return this.#burst >= BURST_BYTES || this.#stream.writableNeedsDrain;
  }

  /** Copies the payload. */
  write(type: number, id: number, payload?: Uint8Array): void {
    const length = payload?.length ?? 0;
    const size = HEADER_BYTES + length;
    if (this.#end + size > this.#slab.length) {
      this.#seal();
      this.#slab = allocate(Math.max(size, SLAB_BYTES));
      this.#start = this.#end = 0;
    }
    const slab = this.#slab;
    const at = this.#end;
    slab[at] = type;
    writeUint32(slab, at + 1, id);
    writeUint32(slab, at + 5, length);
    if (payload) slab.set(payload, at + HEADER_BYTES);
    this.#end += size;
    this.#burst += size;
    if (!this.#flushScheduled) {
      this.#flushScheduled = true;
      afterPromises(this.flush);
    }
  }

  /** Resolves when all of the message has been copied, or when it is dropped. */
  transfer(id: number, message: Outgoing): Promise<void> {
    return new Promise((done) => {
      this.#transfers.push({ id, message, done, sent: 0 });
      this.#advanceTransfers();
    });
  }

  drop(id: number): void {
    const index = this.#transfers.findIndex((transfer) => transfer.id === id);
    if (index >= 0) this.#transfers.splice(index, 1)[0].done();
  }

  /** Calls `wake` on the next turn in which the stream takes data. */
  whenClear(wake: () => void): void {
    this.#waiting.push(wake);
    this.#scheduleTurn();
  }

  readonly flush = (): void => {
    this.#flushScheduled = false;
    this.#seal();
    const stream = this.#stream;
    const batch = this.#batch;
    this.#batch = new Uint8ArrayList();
    if (this.#burst < BURST_BYTES) this.#burst = 0;
    else this.#scheduleTurn();
    if (stream.writeStatus !== "writable" || batch.byteLength === 0) return;
    try {
      stream.send(batch);
      this.#countBacklog(stream.writeBufferLength);
      checkLimit("unsent output", this.#backlog, BACKLOG_LIMIT);
      const refusal = this.#backlog > RESERVED_BYTES && this.#pool?.refusal(0);
      if (refusal) throw refusal;
    } catch (error) {
      stream.abort(error as Error);
    }
  };

  stop(): void {
    clearImmediate(this.#turn);
    this.#waiting = [];
    this.#countBacklog(0);
  }

  #countBacklog(bytes: number): void {
    if (this.#pool) this.#pool.used += bytes - this.#backlog;
    this.#backlog = bytes;
  }

  #seal(): void {
    if (this.#end > this.#start) this.#batch.append(this.#slab.subarray(this.#start, this.#end));
    this.#start = this.#end;
  }

  #scheduleTurn(): void {
    this.#turn ??= setImmediate(() => {
      this.#turn = undefined;
      this.#burst = 0;
      if (this.congested) return;
      for (const wake of this.#waiting.splice(0)) wake();
      this.#advanceTransfers();
    });
  }

  #advanceTransfers(): void {
    const transfers = this.#transfers;
    while (transfers.length > 0 && !this.congested) {
      const transfer = transfers.shift() as Transfer;
      const { id, message, sent } = transfer;
      if (sent === 0) this.write(Frame.BEGIN, id, uint32(message.length));
      transfer.sent = Math.min(message.length, sent + MAX_PAYLOAD_BYTES);
      this.write(Frame.FRAGMENT, id, message.subarray(sent, transfer.sent));
      if (transfer.sent === message.length) transfer.done();
      else transfers.splice(PARALLEL_TRANSFERS - 1, 0, transfer);
    }
  }
}
