import type { Account } from "@pollen-ml/dust-broker";
import { formatTable } from "../cli/table.js";
import type { DustStatus, PeerStatus, SwarmReport, SwarmStatus } from "./status.js";

const ALONE = "no peers; `pollen invite` prints the line that lets another node join";

function stateOf({ banned, connected }: PeerStatus): string {
  if (banned) return "unreachable";
  return connected ? "connected" : "disconnected";
}

export function peerTable({ peers, open, error }: SwarmStatus): string {
  if (peers.length === 0) return error ?? (open ? "no peers" : ALONE);
  const rows = peers.map((peer) => [
    peer.id,
    `${stateOf(peer)}${peer.isFounder ? ", founder" : ""}`,
    peer.addresses.at(-1)?.replace(/\/p2p\/\w+$/, ""),
    peer.models.join(", ") || undefined,
  ]);
  return formatTable(["PEER", "STATE", "ADDRESS", "MODELS"], rows);
}

export function accountTable(accounts: readonly Account[]): string {
  const columns = ["balance", "held", "earned", "granted", "spent"] as const;
  return formatTable(
    ["PEER", ...columns.map((name) => name.toUpperCase())],
    accounts.map((account) => [account.peerId, ...columns.map((name) => account[name])]),
  );
}

export function budgetLine({ budgetPerMinute, budgetLeft }: DustStatus): string {
  if (budgetPerMinute === 0) return "this node's callers cannot bid; --dust-budget lets them";
  return `this node's callers may bid ${budgetPerMinute} dust a minute, of which ${Math.floor(budgetLeft)} is left`;
}

/** The paragraphs of `pollen status` that are about the swarm. */
export function swarmParagraphs({ swarm, dust }: SwarmReport): string[] {
  if (swarm.state === "alone") return [];
  if (swarm.state !== "running") return [`swarm: ${swarm.state}${swarm.error ? `: ${swarm.error}` : ""}`];
  const role = swarm.isFounder ? "founder of a private" : "member of a private";
  return [
    [`${swarm.open ? "peer in an open" : role} swarm, at`, ...swarm.addresses].join("\n  "),
    ...(swarm.error && swarm.peers.length > 0 ? [swarm.error] : []),
    peerTable(swarm),
    ...(dust.accounts.length > 0 ? [accountTable(dust.accounts)] : []),
    ...(dust.budgetPerMinute > 0 ? [budgetLine(dust)] : []),
  ];
}
