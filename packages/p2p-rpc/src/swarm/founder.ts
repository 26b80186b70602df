import { randomBytes } from "node:crypto";
import type { PrivateKey } from "@libp2p/interface";
import { checkLimit, invalidArgument, PollenError } from "@pollen-ml/core";
import { checkPositive } from "../limits.js";
import { signDocument } from "./documents.js";
import { secretDigest } from "./invite.js";
import type { Membership } from "./membership.js";

export interface InviteOptions {
  /** How long the invite admits peers. Default 24 hours; at most a certificate's lifetime. */
  readonly ttlMs?: number;
  /** How many peers it admits. Default: any number. */
  readonly maxUses?: number;
}

const DEFAULT_INVITE_TTL_MS = 24 * 3600 * 1000;
const MAX_MEMBERS = 10_000;
/** A member whose clock is slow accepts a certificate for longer, so a removal is listed for longer too. */
const CLOCK_MARGIN_MS = 24 * 3600 * 1000;

/** What only the founder can do, because it takes the key that members trust. */
export class Founder {
  readonly #membership: Membership;
  readonly #key: PrivateKey;
  readonly #certificateTtlMs: number;
  #removing: Promise<unknown> = Promise.resolve();

  constructor(membership: Membership, key: PrivateKey, certificateTtlMs: number) {
    this.#membership = membership;
    this.#key = key;
    this.#certificateTtlMs = certificateTtlMs;
  }

  createSecret({
    ttlMs = Math.min(DEFAULT_INVITE_TTL_MS, this.#certificateTtlMs),
    maxUses,
  }: InviteOptions): string {
    checkPositive({ ttlMs, maxUses: maxUses ?? 1 });
    checkLimit("an invite", ttlMs, {
      name: "certificateTtlMs",
      max: this.#certificateTtlMs,
      unit: "ms to live",
    });
    const { state, removals } = this.#membership;
    for (const [digest, { expiresAt }] of Object.entries(state.invites)) {
      if (expiresAt < Date.now()) delete state.invites[digest];
    }
    const secret = randomBytes(18).toString("base64url");
    state.invites[secretDigest(secret)] = {
      epoch: removals.epoch,
      expiresAt: Date.now() + ttlMs,
      usesLeft: maxUses,
    };
    this.#membership.save();
    return secret;
  }

  /** Why the secret does not admit the peer, if it does not. */
  objectionTo(peerId: string, secret: string): string | undefined {
    const { state } = this.#membership;
    const invite = state.invites[secretDigest(secret)];
    if (this.#membership.wasRemovedSince(peerId, invite?.epoch ?? 0)) {
      return "the peer was removed from the swarm, and needs a new invite";
    }
    if (!invite || invite.expiresAt < Date.now()) return "the invite has expired or was withdrawn";
    if ((invite.usesLeft ?? 1) < 1) return "the invite has been used up";
    return Object.keys(state.members).length >= MAX_MEMBERS
      ? `the swarm has ${MAX_MEMBERS} members`
      : undefined;
  }

  admit(peerId: string, secret: string): void {
    const { state } = this.#membership;
    const digest = secretDigest(secret);
    const invite = state.invites[digest];
    if (invite.usesLeft !== undefined) invite.usesLeft--;
    state.members[peerId] = { addresses: [], lastSeenAt: Date.now(), invite: digest };
    try {
      this.#membership.save();
    } catch (error) {
      delete state.members[peerId];
      throw error;
    }
  }

  async certify(peerId: string): Promise<string | undefined> {
    const { state, removals } = this.#membership;
    // A removal may have come between the peer's check and now, and this certificate would outlive it.
    if (!state.members[peerId]) return undefined;
    const issuedAt = Date.now();
    const expiresAt = issuedAt + this.#certificateTtlMs;
    state.members[peerId].expiresAt = Math.max(expiresAt, state.members[peerId].expiresAt ?? 0);
    return signDocument(
      "certificate",
      state.swarmId,
      { peerId, epoch: removals.epoch, issuedAt, expiresAt },
      this.#key,
    );
  }

  /** One at a time, since each list is built on the last and signing may wait. */
  remove(peerId: string): Promise<void> {
    const removal = this.#removing.then(() => this.#remove(peerId));
    this.#removing = removal.catch(() => {});
    return removal;
  }

  async #remove(peerId: string): Promise<void> {
    const { state, removals } = this.#membership;
    if (peerId === state.founderId) throw invalidArgument("the founder cannot be removed");
    const member = Object.hasOwn(state.members, peerId) ? state.members[peerId] : undefined;
    if (!member) throw new PollenError("NOT_FOUND", `${peerId} is not a member`);
    delete state.members[peerId];
    // Otherwise the removed peer could come straight back under a new id.
    delete state.invites[member.invite ?? ""];
    const now = Date.now();
    const epoch = removals.epoch + 1;
    const until = Math.max(member.expiresAt ?? 0, now + this.#certificateTtlMs) + CLOCK_MARGIN_MS;
    const current = Object.entries(removals.peers).filter(([, removal]) => removal.until > now);
    const peers = { ...Object.fromEntries(current), [peerId]: { epoch, until } };
    this.#membership.setRemovals(await signDocument("removals", state.swarmId, { epoch, peers }, this.#key));
  }
}
