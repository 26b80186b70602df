import type { Http2Server, IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { Server, type ServerOptions } from "@grpc/grpc-js";

const WINDOW_BYTES = 16 * 2 ** 20;
const FRAME_BYTES = 2 ** 20;

/**
 * A server that takes large tensors without a round trip per 64 KiB, and offers each call to `take` before
 * grpc-js sees it. grpc-js has options for neither, so this reaches the HTTP/2 server that it keeps private.
 * That is why its version is pinned.
 */
export function createTensorServer(
  options: ServerOptions,
  take?: (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => boolean,
): Server {
  const server = new Server(options);
  const internals = server as unknown as { createHttp2Server(credentials: unknown): Http2Server };
  const create = internals.createHttp2Server.bind(server);
  const sockets = new Set<Socket>();
  // With channelz off, grpc-js loses track of the connections that it should cut.
  server.forceShutdown = () => {
    Server.prototype.forceShutdown.call(server);
    for (const socket of sockets) socket.destroy();
  };
  internals.createHttp2Server = (credentials) => {
    const http2 = create(credentials);
    const [handle] = http2.listeners("stream");
    return http2
      .removeAllListeners("stream")
      .on("stream", (stream, headers) => take?.(stream, headers) || handle(stream, headers))
      .on("connection", (socket: Socket) => sockets.add(socket.once("close", () => sockets.delete(socket))))
      .on("session", (session) => {
        session.settings({ initialWindowSize: WINDOW_BYTES, maxFrameSize: FRAME_BYTES });
        session.setLocalWindowSize(WINDOW_BYTES);
      });
  };
  return server;
}
