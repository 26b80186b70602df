import type { Peer, Registration } from "@pollen-ml/p2p-rpc";

const GREETING_TIMEOUT_MS = 5000;
export const GREETING = { timeoutMs: GREETING_TIMEOUT_MS };

export interface NeighbourListener {
  /** A failure is ignored: the other peer may serve nothing, or be hivemind's. */
  greet(peerId: string): Promise<unknown>;
  lose?(peerId: string): void;
}

/** Greets each peer that is connected, now or later. `greeted` covers those of now. */
export function watchNeighbours(
  peer: Peer,
  { greet, lose }: NeighbourListener,
): Registration & { readonly greeted: Promise<unknown> } {
  const onConnect = ({ detail }: CustomEvent<object>) => void greet(String(detail)).catch(() => {});
  const onDisconnect = ({ detail }: CustomEvent<object>) => lose?.(String(detail));
  peer.libp2p.addEventListener("peer:connect", onConnect);
  peer.libp2p.addEventListener("peer:disconnect", onDisconnect);
  return {
    greeted: Promise.allSettled(peer.connectedPeers.map(greet)),
    async stop() {
      peer.libp2p.removeEventListener("peer:connect", onConnect);
      peer.libp2p.removeEventListener("peer:disconnect", onDisconnect);
    },
  };
}
