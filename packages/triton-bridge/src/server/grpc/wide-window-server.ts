import type { Http2Server } from "node:http2";
import { Server, type ServerOptions } from "@grpc/grpc-js";

const WINDOW_BYTES = 16 * 2 ** 20;
const FRAME_BYTES = 2 ** 20;

/**
 * A server that takes large tensors without a round trip per 64 KiB. grpc-js has an option for the
 * flow-control window of clients only, so this reaches the HTTP/2 server that it keeps private.
 */
export function createWideWindowServer(options: ServerOptions): Server {
  const server = new Server(options);
  const internals = server as unknown as { createHttp2Server(credentials: unknown): Http2Server };
  const create = internals.createHttp2Server.bind(server);
  internals.createHttp2Server = (credentials) =>
    create(credentials).on("session", (session) => {
      session.settings({ initialWindowSize: WINDOW_BYTES, maxFrameSize: FRAME_BYTES });
      session.setLocalWindowSize(WINDOW_BYTES);
    });
  return server;
}
