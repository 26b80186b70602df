import type { PeerId } from "@libp2p/interface";
import { peerIdFromString } from "@libp2p/peer-id";
import { type Multiaddr, multiaddr } from "@multiformats/multiaddr";
import { invalidArgument, messageOf } from "@pollen-ml/core";

/** A peer to call, and where to look for it first. */
export interface Remote {
  readonly id: string;
  readonly addresses?: readonly Multiaddr[];
  /** A peer that named this one, and so should know its address. */
  readonly referrer?: string;
}

export function parseMultiaddr(text: string): Multiaddr {
  try {
    return multiaddr(text.trim());
  } catch (error) {
    throw invalidArgument(
      `'${text}' is not a multiaddr such as /ip4/127.0.0.1/tcp/4001: ${messageOf(error)}`,
    );
  }
}

/** Decoding base58 takes time by the square of the length. */
const MAX_PEER_ID_CHARACTERS = 128;

export function parsePeerId(text: string): PeerId {
  try {
    if (text.length > MAX_PEER_ID_CHARACTERS) throw new RangeError("too long");
    return peerIdFromString(text);
  } catch {
    throw invalidArgument(`'${String(text).slice(0, MAX_PEER_ID_CHARACTERS)}' is not a peer id`);
  }
}

/** Takes a peer id, or a multiaddr that ends in one. */
export function parseRemote(text: string): Remote {
  if (typeof text !== "string")
    throw invalidArgument("a peer is named by its id or its multiaddr, as a string");
  if (!text.includes("/")) return { id: parsePeerId(text.trim()).toString() };
  const address = parseMultiaddr(text);
  const components = address.getComponents();
  const last = components.at(-1);
  if (last?.name !== "p2p") throw invalidArgument(`'${text}' must end in /p2p/ and the peer's id`);
  return {
    id: parsePeerId(last.value ?? "").toString(),
    addresses: components.length > 1 ? [address] : undefined,
  };
}
