import type { MessageStream } from "@libp2p/interface";

/** Silence is counted in ticks, so that a stall of this process is not taken for one of the peer. */
const TICK_MS = 4000;
const PING_AFTER_TICKS = 2;
const DROP_AFTER_TICKS = 4;

/**
 * Drops a connection that stays silent even to yamux's ping. libp2p's monitor opens a stream from each end of
 * every connection, busy or not, at a cost that an idle peer with many connections notices.
 */
export function dropWhenSilent(connection: MessageStream, ping: () => Promise<unknown>): void {
  let silentTicks = 0;
  const timer = setInterval(() => {
    silentTicks++;
    if (silentTicks === PING_AFTER_TICKS) ping().catch(() => {});
    if (silentTicks === DROP_AFTER_TICKS) connection.abort(new Error("the peer has fallen silent"));
  }, TICK_MS).unref();
  connection.addEventListener("message", () => {
    silentTicks = 0;
  });
  connection.addEventListener("close", () => clearInterval(timer));
}
