import { setTimeout as sleep } from "node:timers/promises";
import type { IdentifyResult } from "@libp2p/interface";
import { multiaddr } from "@multiformats/multiaddr";
import { PollenError } from "@pollen-ml/core";
import { msgpack } from "@pollen-ml/tensor-serialization/hivemind";
import { describeCause, type JoinError } from "../errors.js";
import { parsePeerId, parseRemote, type Remote } from "../network/addresses.js";
import { dialAny } from "../network/bootstrap.js";
import type { Dialer } from "../network/dialer.js";
import type { Duty, Keeper } from "../network/keeper.js";
import type { Peer } from "../peer.js";
import { abortable } from "../rpc/cancellation.js";
import type { Codec } from "../rpc/codecs.js";
import { builtIn, defineService } from "../rpc/service.js";
import type { Founder, InviteOptions } from "./founder.js";
import type { Gate } from "./gate.js";
import { formatInvite } from "./invite.js";
import type { Membership, Standing } from "./membership.js";

export interface Member {
  readonly id: string;
  readonly isFounder: boolean;
  readonly connected: boolean;
  /** Where it was last known to listen. */
  readonly addresses: readonly string[];
  /** As `Date.now()` counts. */
  readonly lastSeenAt: number;
}

const standing = msgpack as Codec<Standing>;
const Gossip = builtIn(defineService("PollenSwarm", { rpc_sync: { request: standing, response: standing } }));

/** Besides the founder, the most recently seen members that a peer stays connected to. */
const KEPT_MEMBERS = 16;
const MAX_ADDRESSES = 16;
const SYNC_TIMEOUT_MS = 3000;
/** A restarted member starts after this even if no one has answered, and goes on trying. */
const REJOIN_WAIT_MS = 3000;
const STOPPED_REST_MS = 60_000;

const withoutPeerId = (address: string, id: string) => address.replace(new RegExp(`/p2p/${id}$`), "");

const remoteOf = ({ id, addresses }: Member): Remote => ({
  id,
  addresses: addresses.map((address) => multiaddr(address)),
});

/** A closed port means that the member has stopped, not that it is cut off. It dials the others when it starts. */
function restIfStopped(error: unknown): number | undefined {
  return describeCause(error)
    .split("; ")
    .every((cause) => cause.includes("ECONNREFUSED"))
    ? STOPPED_REST_MS
    : undefined;
}

/** A private swarm, as one of its peers sees it. */
export class Swarm {
  readonly #peer: Peer;
  readonly #gate: Gate;
  readonly #membership: Membership;
  readonly #dialer: Dialer;
  /** Connected members that have not been told of the latest change in this peer's standing. */
  #behind = new Set<string>();
  #unsaved = false;

  private constructor(peer: Peer, gate: Gate, dialer: Dialer) {
    this.#peer = peer;
    this.#gate = gate;
    this.#membership = gate.membership;
    this.#dialer = dialer;
  }

  /** @internal */
  static async attach(peer: Peer, gate: Gate, dialer: Dialer, keeper: Keeper): Promise<Swarm> {
    const swarm = new Swarm(peer, gate, dialer);
    const { membership } = gate;
    let changed = false;
    membership.onChange = () => {
      changed = true;
      swarm.#dropStrangers();
      swarm.#behind = new Set(peer.connectedPeers);
      keeper.tick();
    };
    peer.libp2p.addEventListener("connection:open", ({ detail: connection }) => {
      // A removal may have arrived since this connection's handshake read the list.
      if (changed) swarm.#behind.add(connection.remotePeer.toString());
      queueMicrotask(() => swarm.#dropStrangers([connection]));
    });
    peer.libp2p.addEventListener("peer:identify", ({ detail }) => swarm.#remember(detail));
    keeper.add(() => swarm.#duties());
    peer.signal.addEventListener("abort", () => {
      // Only addresses are unsaved, and losing them must not fail the stop.
      if (swarm.#unsaved) swarm.#save().catch(() => {});
    });
    await peer.serve(Gossip, {
      async rpc_sync(theirs, { remoteId }) {
        await membership.review(parsePeerId(remoteId), theirs);
        return membership.standingFor(remoteId);
      },
    });
    return swarm;
  }

  get id(): string {
    return this.#membership.state.swarmId;
  }

  get founderId(): string {
    return this.#membership.state.founderId;
  }

  /** Only the founder invites and removes. */
  get isFounder(): boolean {
    return this.#membership.founder !== undefined;
  }

  /** Set while the founder turns this peer away, as it does after a removal. */
  get refusal(): JoinError | undefined {
    return this.#gate.founderRefusal;
  }

  /** The other members: all of them on the founder, and on any other peer those that it has met. */
  members(): Member[] {
    const connected = new Set(this.#peer.connectedPeers);
    return Object.entries(this.#membership.state.members)
      .filter(([id]) => this.#membership.isMember(id))
      .map(([id, { addresses, lastSeenAt }]) => ({
        id,
        isFounder: id === this.founderId,
        connected: connected.has(id),
        addresses: addresses.map((address) => `${address}/p2p/${id}`),
        lastSeenAt: connected.has(id) ? Date.now() : lastSeenAt,
      }));
  }

  /** One line of text that admits whoever holds it, while the founder is running. */
  createInvite(options: InviteOptions = {}): string {
    const founder = this.#founder("invite");
    const addresses = this.#peer.addresses.map((address) => withoutPeerId(address, this.founderId));
    if (addresses.length === 0)
      throw new PollenError("FAILED_PRECONDITION", "the founder listens on no address");
    return formatInvite({
      swarmId: this.id,
      founderId: this.founderId,
      addresses,
      secret: founder.createSecret(options),
    });
  }

  /**
   * Removes a member and withdraws the invite that it used. Resolves when the connected members have been
   * told; the others learn of it from the first member that they connect to.
   */
  async remove(peerId: string, { signal }: { signal?: AbortSignal } = {}): Promise<void> {
    await this.#founder("remove").remove(parseRemote(peerId).id);
    await abortable(Promise.allSettled([...this.#behind].map((id) => this.#sync(id))), signal);
  }

  /** @internal */
  async join(): Promise<void> {
    const { state, invite, founder } = this.#membership;
    if (invite && !founder) {
      const addresses = [
        ...new Set([...invite.addresses, ...(state.members[state.founderId]?.addresses ?? [])]),
      ];
      state.members[state.founderId] = { addresses, lastSeenAt: Date.now() };
    }
    const contacts = this.#contacts().map(remoteOf);
    if (contacts.length === 0) return;
    // Only the founder, who is first, can act on an invite, and the others may refuse this peer until it has.
    const dialling = invite
      ? dialAny(this.#dialer, contacts.slice(0, 1)).catch((error) =>
          contacts.length > 1 ? dialAny(this.#dialer, contacts.slice(1)) : Promise.reject(error),
        )
      : dialAny(this.#dialer, contacts);
    if (founder || state.certificate) {
      const patience = new AbortController();
      const waiting = sleep(REJOIN_WAIT_MS, undefined, { signal: patience.signal });
      await Promise.race([dialling, waiting]).catch(() => {});
      patience.abort();
      if (this.refusal) throw this.refusal;
    } else {
      await dialling.catch((error: JoinError) => {
        throw this.refusal ?? error;
      });
    }
  }

  #founder(action: string): Founder {
    const { founder } = this.#membership;
    if (founder) return founder;
    throw new PollenError(
      "PERMISSION_DENIED",
      `only the swarm's founder, ${this.founderId}, can ${action} peers`,
    );
  }

  #contacts(): Member[] {
    return this.members()
      .filter(({ addresses }) => addresses.length > 0)
      .sort((a, b) => Number(b.isFounder) - Number(a.isFounder) || b.lastSeenAt - a.lastSeenAt)
      .slice(0, KEPT_MEMBERS + 1);
  }

  #remember({ peerId, listenAddrs }: IdentifyResult): void {
    const id = peerId.toString();
    const record = this.#membership.state.members[id];
    if (!record) return;
    const announced = listenAddrs.map((address) => withoutPeerId(address.toString(), id));
    // The invite's address for the founder is known to work from here, which an announced one may not.
    const invited = id === this.founderId ? record.addresses : [];
    record.addresses = [...new Set([...announced, ...invited])].slice(0, MAX_ADDRESSES);
    record.lastSeenAt = Date.now();
    this.#unsaved = true;
  }

  #dropStrangers(connections = this.#peer.libp2p.getConnections()): void {
    for (const connection of connections) {
      if (this.#membership.isMember(connection.remotePeer.toString())) continue;
      connection.abort(new PollenError("PERMISSION_DENIED", "the peer is no longer a member"));
    }
  }

  *#duties(): Iterable<Duty> {
    this.#dropStrangers();
    const connected = new Set(this.#peer.connectedPeers);
    for (const member of this.#contacts()) {
      if (member.connected) continue;
      const run = () => this.#dialer.connect(remoteOf(member));
      yield { key: `dial ${member.id}`, run, restMs: member.isFounder ? undefined : restIfStopped };
    }
    if (this.#membership.needsCertificate) this.#behind.add(this.founderId);
    for (const id of this.#behind) {
      if (connected.has(id)) yield { key: `sync ${id}`, run: () => this.#sync(id) };
      else this.#behind.delete(id);
    }
    if (this.#unsaved) yield { key: "save", run: () => this.#save() };
  }

  async #save(): Promise<void> {
    const { state } = this.#membership;
    for (const id of Object.keys(state.members)) if (!this.#membership.isMember(id)) delete state.members[id];
    this.#membership.save();
    this.#unsaved = false;
  }

  async #sync(id: string): Promise<void> {
    // A change during the call starts a new set, in which this peer stays.
    const behind = this.#behind;
    const ours = await this.#membership.standingFor(id);
    const theirs = await Gossip.getStub(this.#peer, id).rpc_sync(ours, { timeoutMs: SYNC_TIMEOUT_MS });
    behind.delete(id);
    await this.#membership.review(parsePeerId(id), theirs);
  }
}
