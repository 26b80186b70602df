import { Socket } from "node:net";
import { noise } from "@chainsafe/libp2p-noise";
import type { ConnectionEncrypter, MessageStream } from "@libp2p/interface";
import { invalidArgument } from "@pollen-ml/core";
import type { Uint8ArrayList } from "uint8arraylist";

export type Encryption = "noise" | "tls";
// biome-ignore lint/suspicious/noExplicitAny: libp2p hands each module the components that it asks for
export type EncrypterFactory = (components: any) => ConnectionEncrypter;

/** Loaded on first use: its certificate libraries would add a third to a peer's start-up time. */
const lazyTls: EncrypterFactory = (components) => {
  let loading: Promise<ConnectionEncrypter> | undefined;
  const load = () => {
    loading ??= import("@libp2p/tls").then(({ tls }) => tls()(components));
    return loading;
  };
  return {
    protocol: "/tls/1.0.0",
    secureInbound: async (connection, options) => (await load()).secureInbound(connection, options),
    secureOutbound: async (connection, options) => (await load()).secureOutbound(connection, options),
  };
};

/** Noise sends a length, a body and a tag, and the transports write each piece with a system call of its own. */
function joinPieces<T extends MessageStream>(connection: T): T {
  const { socket } = connection as { socket?: unknown };
  if (socket instanceof Socket) {
    const sendData = (pieces: Uint8ArrayList) => {
      socket.cork();
      for (const piece of pieces) socket.write(piece);
      socket.uncork();
      return {
        sentBytes: pieces.byteLength,
        canSendMore: socket.writableLength < socket.writableHighWaterMark,
      };
    };
    return Object.assign(connection, { sendData });
  }
  const send = connection.send.bind(connection);
  connection.send = (data) => send(data.subarray());
  return connection;
}

const gatheringNoise: EncrypterFactory = (components) => {
  const inner = noise()(components);
  return {
    protocol: inner.protocol,
    secureInbound: (connection, options) => inner.secureInbound(joinPieces(connection), options),
    secureOutbound: (connection, options) => inner.secureOutbound(joinPieces(connection), options),
  };
};

export function encrypter(name: Encryption): EncrypterFactory {
  if (name === "noise") return gatheringNoise;
  if (name === "tls") return lazyTls;
  throw invalidArgument(`unknown encryption '${name}'; choose noise or tls`);
}
