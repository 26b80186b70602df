import type { Account } from "@pollen-ml/dust-broker";

// Types and paths only, so that commands and pages can import them without loading libp2p.

export const INVITE_PATH = "/pollen/swarm/invite";
export const REMOVE_PEER_PATH = "/pollen/swarm/remove";
export const GRANT_PATH = "/pollen/dust/grant";

export interface PeerStatus {
  readonly id: string;
  readonly connected: boolean;
  readonly isFounder: boolean;
  /** Requests avoid it until it answers a ping. */
  readonly banned: boolean;
  readonly addresses: readonly string[];
  /** As `Date.now()` counts. Only a private swarm keeps it. */
  readonly lastSeenAt?: number;
  readonly models: readonly string[];
}

/** What this node has measured of one copy of a model, over the requests that it routed. */
export interface ReplicaStatus {
  readonly peerId: string;
  readonly local: boolean;
  readonly banned: boolean;
  readonly inFlight: number;
  readonly requests: number;
  readonly failures: number;
  readonly latencyMs?: number;
}

export interface SwarmModelStatus {
  /** `name@id` where a different model has the name. */
  readonly name: string;
  readonly version: string;
  /** A digest of its content, or a hivemind expert's uid. */
  readonly id: string;
  readonly replicas: readonly ReplicaStatus[];
}

export interface SwarmStatus {
  /** A node is `alone`, and listens for no peer, until it first invites or joins. */
  readonly state: "alone" | "starting" | "running" | "failed";
  /** Why it failed, or why the founder turns this node away. */
  readonly error?: string;
  /** hivemind's kind of swarm, which has no invites. */
  readonly open: boolean;
  readonly peerId?: string;
  /** Only the founder invites and removes. A node that is alone becomes one. */
  readonly isFounder: boolean;
  readonly addresses: readonly string[];
  readonly peers: readonly PeerStatus[];
  readonly models: readonly SwarmModelStatus[];
}

export interface DustStatus {
  /** What this node's callers may bid. */
  readonly budgetPerMinute: number;
  readonly budgetLeft: number;
  /** What each peer has at this node, richest first. */
  readonly accounts: readonly Account[];
}

export interface SwarmReport {
  readonly swarm: SwarmStatus;
  readonly dust: DustStatus;
}

export interface InviteReply {
  readonly invite: string;
  /** Set if only this machine can use the invite. It names the flag that lets others in. */
  readonly notice?: string;
}
