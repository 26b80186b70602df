import type { IncomingMessage } from "node:http";
import type { Transport } from "@libp2p/interface";
import { type WebSocketsComponents, webSockets } from "@libp2p/websockets";
import { WebSocket, type WebSocketServer } from "ws";

/** A Go peer speaks first, and `ws` would deliver that before libp2p, which awaits "open", starts to listen. */
class PatientWebSocket extends WebSocket {
  constructor(...parameters: ConstructorParameters<typeof WebSocket>) {
    super(...parameters);
    this.once("open", () => {
      this.pause();
      setImmediate(() => this.resume());
    });
  }
}

/** libp2p's WebSocket transport, closed to web pages: browsers always send an Origin, and other peers none. */
export function guardedWebSockets(
  allowedOrigins: readonly string[],
): (components: WebSocketsComponents) => Transport {
  return (components) => {
    const transport = webSockets()(components);
    const createListener = transport.createListener.bind(transport);
    const dial = transport.dial.bind(transport);
    transport.createListener = (options) => {
      const listener = createListener(options);
      const { wsServer } = listener as unknown as { wsServer: WebSocketServer };
      wsServer.options.verifyClient = ({ req }: { req: IncomingMessage }) =>
        req.headers.origin === undefined || allowedOrigins.includes(req.headers.origin);
      return listener;
    };
    transport.dial = (address, options) => {
      // The transport dials through the global, which Node.js 20 lacks.
      (globalThis as { WebSocket?: unknown }).WebSocket ??= PatientWebSocket;
      return dial(address, options);
    };
    return transport;
  };
}
