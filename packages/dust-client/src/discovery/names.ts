import type { Listing } from "./directory.js";
import { OFFER_TTL_SECONDS } from "./offers.js";

interface Claim {
  readonly id: string;
  /** Those that served it last. */
  readonly peers: readonly string[];
  readonly seenAt: number;
}

const ALIAS_DIGITS = 8;

/**
 * Gives each name to one model. A different model of that name is listed as `name@id`. It inherits the name
 * when a peer swaps the one for the other, or once the first has been gone for a minute, but never as a failover.
 */
export class Names {
  readonly #claims = new Map<string, Claim>();
  /** The ids that this node last served under each name. */
  readonly #own = new Map<string, string[]>();

  /** The name of each remote listing, by id. A local model keeps its own, even once it is unloaded. */
  assign(
    remote: readonly Listing[],
    local: readonly Pick<Listing, "id" | "info">[],
    now = Date.now() / 1000,
  ): Map<string, string> {
    const localNames = new Set(local.map(({ info }) => info.name));
    for (const name of localNames) this.#own.set(name, []);
    for (const { id, info } of local) this.#own.get(info.name)?.push(id);
    const present = new Set(remote.map(({ id }) => id));
    for (const [key, { id, seenAt }] of this.#claims) {
      if (!present.has(id) && seenAt + OFFER_TTL_SECONDS < now) this.#claims.delete(key);
    }
    const names = new Map<string, string>();
    const byReplicas = remote.toSorted((a, b) => b.peers.size - a.peers.size || a.id.localeCompare(b.id));
    for (const { id, info, peers } of byReplicas) {
      const key = `${info.name}\n${info.version}`;
      const claim = this.#claims.get(key);
      const inherits = !claim || (!present.has(claim.id) && claim.peers.some((peer) => peers.has(peer)));
      const holds = this.#own.get(info.name)?.includes(id) ?? (inherits || claim.id === id);
      if (holds) this.#claims.set(key, { id, peers: [...peers.keys()], seenAt: now });
      names.set(id, holds ? info.name : `${info.name}@${id.slice(0, ALIAS_DIGITS)}`);
    }
    return names;
  }
}
