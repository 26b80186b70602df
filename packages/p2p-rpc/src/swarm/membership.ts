import { randomBytes } from "node:crypto";
import { publicKeyFromProtobuf, publicKeyToProtobuf } from "@libp2p/crypto/keys";
import type { PeerId, PrivateKey, PublicKey } from "@libp2p/interface";
import { peerIdFromPrivateKey } from "@libp2p/peer-id";
import { PollenError } from "@pollen-ml/core";
import { checkPositive } from "../limits.js";
import { type Certificate, contentOf, type Removals, verifyDocument } from "./documents.js";
import { Founder } from "./founder.js";
import { type Invite, parseInvite } from "./invite.js";
import { readState, type SwarmState, writeState } from "./state.js";

export interface SwarmOptions {
  /** A file that keeps the membership across restarts. Without it, the membership ends with the peer. */
  readonly statePath?: string;
  /** Joins that swarm. Without one, the peer rejoins the swarm in `statePath`, or founds a new one. */
  readonly invite?: string;
  /** On the founder: how long a certificate lasts. Members renew at half of it. Default 30 days. */
  readonly certificateTtlMs?: number;
}

/** What two peers show each other on connecting, and again when it changes. Received fields are unchecked. */
export interface Standing {
  readonly swarmId: string;
  readonly certificate?: string;
  readonly removals?: string;
  /** From the founder: a fresh certificate for the receiver. */
  readonly grant?: string;
}

const DEFAULT_CERTIFICATE_TTL_MS = 30 * 24 * 3600 * 1000;

function initialState(
  peerId: string,
  stored: SwarmState | undefined,
  invite?: Invite,
  path?: string,
): SwarmState {
  if (stored && stored.peerId !== peerId) {
    throw new PollenError(
      "FAILED_PRECONDITION",
      `${path} belongs to peer ${stored.peerId}, not to ${peerId}`,
    );
  }
  if (stored && (!invite || invite.swarmId === stored.swarmId)) return stored;
  if (stored?.founderId === peerId && Object.keys(stored.members).length > 0) {
    const remedy = `remove them, or delete ${path}, before joining another`;
    throw new PollenError(
      "FAILED_PRECONDITION",
      `this peer founded a swarm that still has members; ${remedy}`,
    );
  }
  const swarmId = invite?.swarmId ?? randomBytes(12).toString("base64url");
  return { swarmId, peerId, founderId: invite?.founderId ?? peerId, members: {}, invites: {} };
}

/** Who is in the swarm, as far as this peer knows. It does no networking. */
export class Membership {
  readonly state: SwarmState;
  readonly invite?: Invite;
  /** Present on the peer that founded the swarm. */
  readonly founder?: Founder;
  removals: Removals = { epoch: 0, peers: {} };
  /** Called when this peer's own standing changes. */
  onChange?: () => void;
  readonly #path?: string;
  #founderKey?: PublicKey;

  constructor(
    privateKey: PrivateKey,
    { statePath, invite, certificateTtlMs = DEFAULT_CERTIFICATE_TTL_MS }: SwarmOptions,
  ) {
    checkPositive({ certificateTtlMs });
    const peerId = peerIdFromPrivateKey(privateKey).toString();
    this.#path = statePath;
    this.invite = invite === undefined ? undefined : parseInvite(invite);
    this.state = initialState(peerId, statePath ? readState(statePath) : undefined, this.invite, statePath);
    const { founderKey, founderId, removals } = this.state;
    if (removals) this.removals = contentOf(removals);
    if (founderKey) this.#founderKey = publicKeyFromProtobuf(Buffer.from(founderKey, "base64url"));
    if (founderId === peerId) {
      this.founder = new Founder(this, privateKey, certificateTtlMs);
      this.save();
    }
  }

  /** Whether this peer has no certificate that will last, and should ask the founder for one. */
  get needsCertificate(): boolean {
    if (!this.state.certificate) return !this.founder;
    const { peerId, epoch, issuedAt, expiresAt } = contentOf<Certificate>(this.state.certificate);
    return Date.now() > (issuedAt + expiresAt) / 2 || this.wasRemovedSince(peerId, epoch);
  }

  /** A state that the founder has not yet accepted is never saved, so a failed join leaves the old one. */
  save(): void {
    if (this.#path && (this.founder || this.state.certificate)) writeState(this.#path, this.state);
  }

  wasRemovedSince(peerId: string, epoch: number): boolean {
    return epoch < (this.removals.peers[peerId]?.epoch ?? 0);
  }

  isMember(peerId: string): boolean {
    if (peerId === this.state.founderId) return true;
    const record = this.state.members[peerId];
    if (!record || this.founder) return record !== undefined;
    return Date.now() < (record.expiresAt ?? 0) && !this.wasRemovedSince(peerId, record.epoch ?? 0);
  }

  /** Call only for a peer that is a member. */
  async standingFor(peerId: string): Promise<Standing> {
    const { swarmId, certificate, removals } = this.state;
    return { swarmId, certificate, removals, grant: await this.founder?.certify(peerId) };
  }

  /** Takes in whatever the founder signed in `standing`, and says why `remote` is not a member, if it is not. */
  async review(remote: PeerId, standing: Standing): Promise<string | undefined> {
    const peerId = remote.toString();
    const { state } = this;
    if (standing.swarmId !== state.swarmId) return "the two peers are in different swarms";
    if (peerId === state.founderId && !this.#founderKey && remote.publicKey) {
      this.#founderKey = remote.publicKey;
      state.founderKey = Buffer.from(publicKeyToProtobuf(remote.publicKey)).toString("base64url");
    }
    if (this.#founderKey) await this.#learn(peerId, standing, this.#founderKey);
    if (this.isMember(peerId)) return undefined;
    if (this.removals.peers[peerId]) return "the peer was removed from the swarm";
    return "the peer has no valid certificate; it needs an invite";
  }

  setRemovals(document: string): void {
    this.state.removals = document;
    this.removals = contentOf(document);
    // The removal takes effect even if the disk is full.
    this.onChange?.();
    this.save();
  }

  async #learn(peerId: string, standing: Standing, founderKey: PublicKey): Promise<void> {
    const { state } = this;
    const verify = <K extends "removals" | "certificate">(kind: K, document: unknown) =>
      verifyDocument(kind, state.swarmId, document, founderKey);
    const removals = standing.removals !== state.removals && (await verify("removals", standing.removals));
    if (removals && removals.epoch > this.removals.epoch) this.setRemovals(standing.removals as string);
    const certificate = await verify("certificate", standing.certificate);
    if (certificate?.peerId === peerId) {
      const { epoch, expiresAt } = certificate;
      const addresses = state.members[peerId]?.addresses ?? [];
      state.members[peerId] = { addresses, lastSeenAt: Date.now(), epoch, expiresAt };
    }
    const grant = this.needsCertificate && (await verify("certificate", standing.grant));
    if (grant && grant.peerId === state.peerId) {
      state.certificate = standing.grant;
      this.save();
      this.onChange?.();
    }
  }
}
