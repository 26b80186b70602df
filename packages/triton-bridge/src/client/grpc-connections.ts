import type { GrpcChannel } from "./grpc-channel.js";
import type { KeptStreams } from "./kept-streams.js";
import type { Call } from "./transport.js";

/** What a socket's buffers take without the other end reading. */
const MAX_SHARED_BYTES = 64 * 2 ** 10;
/** Of each kind. Further calls wait in the client. */
const MAX_CONNECTIONS = 256;

export interface Connection {
  readonly channel: GrpcChannel;
  readonly keptStreams: KeptStreams;
}

interface Lane extends Connection {
  /** The size of the requests that have not been answered. */
  bytes: number;
}

interface Pool {
  readonly lanes: Lane[];
  /** In order. Each starts its call and returns true if there is room for it. */
  readonly waiting: Set<() => boolean>;
}

/**
 * Spreads calls over connections. Node's HTTP/2 reads nothing while a write is blocked, so a client and a
 * Pollen server that both wrote more than their sockets hold would wait on each other for ever. Small
 * requests therefore share a connection only up to that size, and a large one has a connection to itself.
 */
export class GrpcConnections {
  readonly #open: () => Connection;
  readonly #small: Pool = { lanes: [], waiting: new Set() };
  readonly #large: Pool = { lanes: [], waiting: new Set() };

  constructor(open: () => Connection) {
    this.#open = open;
  }

  /** Starts a call whose request has `bytes`, as soon as a connection has room for it. */
  run<T>(bytes: number, start: (connection: Connection) => Call<T>): Call<T> {
    const pool = bytes > MAX_SHARED_BYTES ? this.#large : this.#small;
    const free = pool.waiting.size === 0 && this.#laneFor(pool, bytes);
    if (free) return this.#occupy(pool, free, bytes, start);

    let cancel = () => {};
    const result = new Promise<T>((resolve, reject) => {
      const attempt = (): boolean => {
        const lane = this.#laneFor(pool, bytes);
        if (!lane) return false;
        try {
          const call = this.#occupy(pool, lane, bytes, start);
          cancel = call.cancel;
          resolve(call.result);
        } catch (error) {
          reject(error);
        }
        return true;
      };
      pool.waiting.add(attempt);
      cancel = () => pool.waiting.delete(attempt);
    });
    return { result, cancel: () => cancel() };
  }

  close(): void {
    for (const { lanes, waiting } of [this.#small, this.#large]) {
      waiting.clear();
      lanes.forEach(disconnect);
    }
  }

  #laneFor({ lanes }: Pool, bytes: number): Lane | undefined {
    const lane = lanes.find((each) => each.bytes === 0 || each.bytes + bytes <= MAX_SHARED_BYTES);
    if (lane || lanes.length === MAX_CONNECTIONS) return lane;
    lanes.push({ ...this.#open(), bytes: 0 });
    return lanes.at(-1);
  }

  #occupy<T>(pool: Pool, lane: Lane, bytes: number, start: (connection: Connection) => Call<T>): Call<T> {
    const { result, cancel } = start(lane);
    let isOver = false;
    function release(): void {
      isOver = true;
      lane.bytes -= bytes;
      for (const attempt of pool.waiting) {
        if (!attempt()) break;
        pool.waiting.delete(attempt);
      }
    }
    lane.bytes += bytes;
    result.then(release, release);
    if (pool === this.#small) return { result, cancel };
    // The rest of an answer that is on its way would meet the next request.
    return { result, cancel: () => isOver || disconnect(lane) };
  }
}

function disconnect({ channel, keptStreams }: Connection): void {
  keptStreams.expire();
  channel.close();
}
