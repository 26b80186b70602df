import { Socket } from "node:net";
import { noise } from "@chainsafe/libp2p-noise";
import type { ConnectionEncrypter, MessageStream, SecuredConnection } from "@libp2p/interface";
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

/** Noise finds that it has read all there is by throwing, and the stack trace costs a tenth of a small call. */
function readWithoutThrowing<T extends SecuredConnection>(secured: T): T {
  const { decoder } = secured.connection as unknown as { decoder: { lengthDecoder: unknown } };
  // Any length will do while it is incomplete: the decoder then waits for more.
  decoder.lengthDecoder = (bytes: Uint8ArrayList) => (bytes.length < 2 ? 0 : bytes.getUint16(0));
  return secured;
}

const gatheringNoise: EncrypterFactory = (components) => {
  const inner = noise()(components);
  return {
    protocol: inner.protocol,
    secureInbound: (connection, options) =>
      inner.secureInbound(joinPieces(connection), options).then(readWithoutThrowing),
    secureOutbound: (connection, options) =>
      inner.secureOutbound(joinPieces(connection), options).then(readWithoutThrowing),
  };
};

export function encrypter(name: Encryption): EncrypterFactory {
  if (name === "noise") return gatheringNoise;
  if (name === "tls") return lazyTls;
  throw invalidArgument(`unknown encryption '${name}'; choose noise or tls`);
}
