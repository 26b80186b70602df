import { noise } from "@chainsafe/libp2p-noise";
import type { ConnectionEncrypter } from "@libp2p/interface";
import { invalidArgument } from "@pollen-ml/core";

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

export function encrypter(name: Encryption): EncrypterFactory {
  if (name === "noise") return noise();
  if (name === "tls") return lazyTls;
  throw invalidArgument(`unknown encryption '${name}'; choose noise or tls`);
}
