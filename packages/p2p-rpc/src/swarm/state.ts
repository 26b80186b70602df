import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, PollenError } from "@pollen-ml/core";

const FORMAT_VERSION = 1;

interface MemberRecord {
  addresses: string[];
  lastSeenAt: number;
  /** From the member's latest certificate. The founder relies on its own list instead. */
  epoch?: number;
  expiresAt?: number;
  /** The founder's record of the invite that was used, by its digest. */
  invite?: string;
}

interface InviteRecord {
  readonly epoch: number;
  readonly expiresAt: number;
  /** Absent for no limit. */
  usesLeft?: number;
}

export interface SwarmState {
  readonly swarmId: string;
  readonly peerId: string;
  readonly founderId: string;
  /** The founder's public key, known from the first handshake with it. */
  founderKey?: string;
  certificate?: string;
  removals?: string;
  /** All the other members on the founder; on a member, those that it has met. */
  readonly members: Record<string, MemberRecord>;
  readonly invites: Record<string, InviteRecord>;
}

export function readState(path: string): SwarmState | undefined {
  let stored: SwarmState & { version: number };
  try {
    stored = JSON.parse(readFileSync(path, "utf8"));
    if (stored.version === FORMAT_VERSION && !(stored.swarmId && stored.members && stored.invites)) {
      throw new Error("fields are missing");
    }
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw new PollenError("DATA_LOSS", `cannot read the swarm state in ${path}: ${messageOf(cause)}`, {
      cause,
    });
  }
  // Older formats are to be migrated here, one version at a time.
  if (stored.version !== FORMAT_VERSION) {
    throw new PollenError(
      "UNSUPPORTED",
      `${path} has format ${stored.version}; this release reads ${FORMAT_VERSION}`,
    );
  }
  return stored;
}

/** Synchronous, so that an admission or a removal is on disk before anyone hears of it. */
export function writeState(path: string, state: SwarmState): void {
  const draft = `${path}.draft`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(draft, JSON.stringify({ version: FORMAT_VERSION, ...state }, null, 2), {
    mode: 0o600,
    flush: true,
  });
  renameSync(draft, path);
}
