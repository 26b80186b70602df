import { CATALOGUE_KEY, modelId, OFFER_TTL_SECONDS, type Offer, replicasKey } from "@pollen-ml/dust-client";
import type { DhtNode } from "@pollen-ml/p2p-rpc";
import { Tuple } from "@pollen-ml/tensor-serialization/hivemind";

/** Keeps a peer's offers in the DHT. It has no timers of its own. */
export class Announcer {
  readonly #dht: DhtNode;
  #ids: ReadonlySet<string> = new Set();
  #uids: ReadonlySet<string> = new Set();

  constructor(dht: DhtNode) {
    this.#dht = dht;
  }

  /** Stores these offers, signed, and withdraws the earlier ones that are not among them. Call it again to renew. */
  announce(
    offers: readonly Offer[],
    expertUids: readonly string[] = [],
    signal?: AbortSignal,
  ): Promise<void> {
    return this.#store(offers, expertUids, true, signal);
  }

  /** Like `announce`, but renews nothing, so that loading one model does not sign all the others again. */
  update(offers: readonly Offer[], expertUids: readonly string[] = [], signal?: AbortSignal): Promise<void> {
    return this.#store(offers, expertUids, false, signal);
  }

  async #store(
    offers: readonly Offer[],
    expertUids: readonly string[],
    renews: boolean,
    signal?: AbortSignal,
  ) {
    const dht = this.#dht;
    const options = { ttlSeconds: OFFER_TTL_SECONDS, signal };
    const byId = new Map(offers.map((offer) => [modelId(offer), offer]));
    const ids = [...byId.keys()].filter((id) => renews || !this.#ids.has(id));
    const uids = expertUids.filter((uid) => renews || !this.#uids.has(uid));
    const withdrawn = [...this.#ids].filter((id) => !byId.has(id));
    this.#ids = new Set(byId.keys());
    this.#uids = new Set(expertUids);
    await Promise.all([
      ...ids.map((id) => dht.store(replicasKey(id), { ...byId.get(id) }, { ...options, owned: true })),
      ...ids.map((id) => dht.store(CATALOGUE_KEY, true, { ...options, subkey: id })),
      ...withdrawn.map((id) => dht.store(replicasKey(id), null, { ...options, owned: true })),
      ...uids.flatMap((uid) => [
        dht.store(uid, dht.peerId, options),
        ...gridKeys(uid).map(([key, subkey]) =>
          dht.store(key, new Tuple([uid, dht.peerId]), { ...options, subkey }),
        ),
      ]),
    ]);
  }
}

/** Where hivemind's beam search looks for an expert: under each prefix of its uid, by the next coordinate. */
function gridKeys(uid: string): [key: string, coordinate: number][] {
  const parts = uid.split(".");
  if (parts.length === 2) parts.push("-1");
  return parts
    .slice(2)
    .map((coordinate, index) => [`${parts.slice(0, index + 2).join(".")}.`, Number(coordinate)]);
}
