import type { IncomingMessage } from "node:http";
import type { Server, Socket } from "node:net";
import type { Listener, Transport } from "@libp2p/interface";
import { type WebSocketsComponents, webSockets } from "@libp2p/websockets";
import { WebSocket, type WebSocketServer } from "ws";

const ABNORMAL_CLOSURE = 1006;
/** A socket that is quiet for this long is dropped, until it has become a WebSocket. `ws` then clears the timer. */
const UPGRADE_TIMEOUT_MS = 10_000;

/** A `ws` socket that behaves as libp2p expects. */
class PeerSocket extends WebSocket {
  constructor(...parameters: ConstructorParameters<typeof WebSocket>) {
    super(...parameters);
    // libp2p listens only for the "close" that follows, and an unheard error would end the process.
    this.on("error", () => {});
    // A Go peer speaks first, and `ws` would deliver that before libp2p, which awaits "open", starts to listen.
    this.once("open", () => {
      this.pause();
      setImmediate(() => this.resume());
    });
  }

  /** libp2p aborts with a code that may not be sent, on which `ws` throws and leaves the socket open. */
  override close(code?: number, reason?: string | Buffer): void {
    if (code === ABNORMAL_CLOSURE) this.terminate();
    else super.close(code, reason);
  }
}

function guardListener(listener: Listener, allowedOrigins: readonly string[]): Listener {
  const { server, wsServer } = listener as unknown as { server: Server; wsServer: WebSocketServer };
  wsServer.options.WebSocket = PeerSocket as typeof WebSocket;
  wsServer.options.verifyClient = ({ req }: { req: IncomingMessage }) =>
    req.headers.origin === undefined || allowedOrigins.includes(req.headers.origin);
  // libp2p does not track a socket until it has sent something, yet waits for it when closing.
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.setTimeout(UPGRADE_TIMEOUT_MS, () => socket.destroy());
    socket.on("close", () => sockets.delete(socket));
  });
  const close = listener.close.bind(listener);
  listener.close = () => {
    for (const socket of sockets) socket.destroy();
    return close();
  };
  return listener;
}

/** The transport makes its socket from the global class before it first waits, so ours is there only that long. */
function dialWithPeerSocket<T>(dial: () => Promise<T>): Promise<T> {
  const original = Object.getOwnPropertyDescriptor(globalThis, "WebSocket");
  let socket: PeerSocket | undefined;
  function createSocket(url: string): PeerSocket {
    socket = new PeerSocket(url);
    return socket;
  }
  Object.defineProperty(globalThis, "WebSocket", { value: createSocket, configurable: true });
  const dialling = dial();
  if (original) Object.defineProperty(globalThis, "WebSocket", original);
  else Reflect.deleteProperty(globalThis, "WebSocket");
  // The transport leaves the socket of an abandoned dial open.
  dialling.catch(() => socket?.terminate());
  return dialling;
}

/** libp2p's WebSocket transport, closed to web pages: browsers always send an Origin, and other peers none. */
export function guardedWebSockets(
  allowedOrigins: readonly string[],
): (components: WebSocketsComponents) => Transport {
  return (components) => {
    const transport = webSockets()(components);
    const createListener = transport.createListener.bind(transport);
    const dial = transport.dial.bind(transport);
    transport.createListener = (options) => guardListener(createListener(options), allowedOrigins);
    transport.dial = (address, options) => dialWithPeerSocket(() => dial(address, options));
    return transport;
  };
}
