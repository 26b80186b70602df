import { randomInt } from "node:crypto";
import { type Multiaddr, multiaddr } from "@multiformats/multiaddr";
import { msgpack } from "@pollen-ml/tensor-serialization/hivemind";
import type { Peer } from "../peer.js";
import type { Codec } from "../rpc/codecs.js";
import { builtIn, defineService } from "../rpc/service.js";
import type { Handlers } from "../rpc/types.js";
import { parsePeerId } from "./addresses.js";

const NEIGHBOURS_ASKED = 3;
const MAX_ADDRESSES = 16;
const TIMEOUT_MS = 1000;

/** A short cut past kad-dht, whose walks open a stream for each question and cost tens of milliseconds. */
export const Routing = builtIn(
  defineService("PollenRouting", {
    rpc_addresses: { request: msgpack as Codec<string>, response: msgpack as Codec<Uint8Array[]> },
  }),
);

export function routingHandlers({ libp2p }: Peer): Handlers<typeof Routing.methods> {
  return {
    async rpc_addresses(id) {
      const known = await libp2p.peerStore.getInfo(parsePeerId(id)).catch(() => undefined);
      return known?.multiaddrs.slice(0, MAX_ADDRESSES).map((address) => address.bytes) ?? [];
    },
  };
}

/** Asks the peer that named `id`, or else a few connected ones. Resolves to nothing if none of them knows. */
export async function askNeighbours(peer: Peer, id: string, referrer?: string): Promise<Multiaddr[]> {
  const others = peer.connectedPeers.filter((other) => other !== id);
  const count = Math.min(NEIGHBOURS_ASKED, others.length);
  const asked =
    referrer && others.includes(referrer)
      ? [referrer]
      : Array.from({ length: count }, () => others.splice(randomInt(others.length), 1)[0]);
  const ask = async (neighbour: string) => {
    const addresses = await Routing.getStub(peer, neighbour).rpc_addresses(id, { timeoutMs: TIMEOUT_MS });
    if (addresses.length === 0) throw new Error("unknown");
    return addresses.slice(0, MAX_ADDRESSES).map((address) => multiaddr(new Uint8Array(address)));
  };
  return Promise.any(asked.map(ask)).catch(() => []);
}
