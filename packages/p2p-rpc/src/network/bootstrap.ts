import type { Libp2p } from "@libp2p/interface";
import { describeCause, JoinError } from "../errors.js";
import type { Peer } from "../peer.js";
import type { Remote } from "./addresses.js";
import type { Dialer } from "./dialer.js";
import type { Duty } from "./keeper.js";

function shutOut(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.some(shutOut);
  return (
    (error as Error).name === "EncryptionFailedError" && /could not negotiate/.test((error as Error).message)
  );
}

export function joinFailure(error: unknown): JoinError {
  if (!shutOut(error)) return new JoinError("unreachable", describeCause(error), { cause: error });
  const detail = "the peer answers, but one side is in a private swarm and the other is not";
  return new JoinError("refused", detail, { cause: error });
}

/** Dials them all and resolves when one answers. */
export async function dialAny(dialer: Dialer, remotes: readonly Remote[]): Promise<void> {
  try {
    await Promise.any(remotes.map((remote) => dialer.connect(remote)));
  } catch (error) {
    throw joinFailure(error);
  }
}

/** One entry for each peer, with all of its addresses. */
export function groupByPeer(remotes: readonly Remote[]): Remote[] {
  const groups = new Map<string, Remote>();
  for (const { id, addresses = [] } of remotes) {
    groups.set(id, { id, addresses: [...(groups.get(id)?.addresses ?? []), ...addresses] });
  }
  return [...groups.values()];
}

export function redials(peer: Peer, dialer: Dialer, remotes: readonly Remote[]): Duty[] {
  const connected = new Set(peer.connectedPeers);
  return remotes
    .filter(({ id }) => !connected.has(id))
    .map((remote) => ({ key: `dial ${remote.id}`, run: () => dialer.connect(remote) }));
}

/** A reservation ends with the connection to its relay, and libp2p does not make it again. */
export function missingReservations(libp2p: Libp2p, dialer: Dialer, relays: readonly Remote[]): Duty[] {
  const addresses = libp2p.getMultiaddrs().map(String);
  return relays
    .filter(({ id }) => !addresses.some((address) => address.includes(`/p2p/${id}/p2p-circuit`)))
    .map((relay) => ({
      key: `reserve ${relay.id}`,
      async run() {
        const { remoteAddr } = await dialer.connect(relay);
        await libp2p.listen((relay.addresses?.[0] ?? remoteAddr).encapsulate("/p2p-circuit"));
      },
    }));
}
