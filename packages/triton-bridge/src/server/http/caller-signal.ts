import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";

const signals = new WeakMap<Socket, AbortSignal>();

/** Aborts when the caller leaves. HTTP/1.1 can only do that by closing, so a connection has one signal. */
export function callerSignal({ socket }: IncomingMessage): AbortSignal {
  const known = signals.get(socket);
  if (known) return known;
  const controller = new AbortController();
  if (socket.destroyed) controller.abort();
  else socket.once("close", () => controller.abort());
  signals.set(socket, controller.signal);
  return controller.signal;
}
