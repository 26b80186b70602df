import type { Route } from "@pollen-ml/dust-client";
import type { Peer } from "@pollen-ml/p2p-rpc";
import type { PeerStatus, SwarmModelStatus, SwarmStatus } from "./status.js";

export function describeSwarm(peer: Peer, routes: readonly Route[]): SwarmStatus {
  const models = routes.map((route) => describeModel(route, peer.id));
  return {
    state: "running",
    error: peer.swarm?.refusal?.message,
    open: !peer.swarm,
    peerId: peer.id,
    isFounder: peer.swarm?.isFounder ?? false,
    addresses: peer.addresses,
    peers: describePeers(peer, models),
    models: models.sort((a, b) => a.name.localeCompare(b.name)),
  };
}

function describeModel({ id, model }: Route, ownId: string): SwarmModelStatus {
  const replicas = model.replicas.map(({ health, inFlight, requests, failures, latencyMs }) => ({
    peerId: health?.peerId ?? ownId,
    local: !health,
    banned: health?.banned ?? false,
    inFlight,
    requests,
    failures,
    latencyMs,
  }));
  return { name: model.info.name, version: model.info.version, id, replicas };
}

function describePeers(peer: Peer, models: readonly SwarmModelStatus[]): PeerStatus[] {
  const serving = new Map<string, { banned: boolean; models: string[] }>();
  for (const { name, replicas } of models) {
    for (const { peerId, local, banned } of replicas) {
      if (local) continue;
      const entry = serving.get(peerId) ?? { banned, models: [] };
      serving.set(peerId, entry);
      if (!entry.models.includes(name)) entry.models.push(name);
    }
  }
  const members = peer.swarm?.members() ?? openPeers(peer, [...serving.keys()]);
  return members.map((member) => ({ ...member, banned: false, models: [], ...serving.get(member.id) }));
}

/** An open swarm has no list of members: these are the peers that are connected or serve something. */
function openPeers(peer: Peer, serving: readonly string[]) {
  const connections = new Map(peer.libp2p.getConnections().map((each) => [String(each.remotePeer), each]));
  return [...new Set([...connections.keys(), ...serving])].map((id) => {
    const connection = connections.get(id);
    const addresses = connection ? [String(connection.remoteAddr)] : [];
    return { id, isFounder: false, connected: connection !== undefined, addresses };
  });
}
