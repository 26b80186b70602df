import type { LayerRange, Model } from "@pollen-ml/model-runtime";
import type { Peer } from "@pollen-ml/p2p-rpc";
import type { Replica } from "../routing/replica.js";
import { PollenSessions } from "./service.js";

const MEASURE_TIMEOUT_MS = 3000;
const MEASURE_LIFETIME_MS = 5000;
/** A peer that does not answer in time is the last choice, but still one. */
const UNKNOWN_MS = 10_000;

/** What a step of one row should take, going by those before it and the work that is waiting. */
export function expectedStepMs({ statistics }: Model): number {
  const lone = statistics.batches.get(1);
  return (lone ? lone.totalMs / lone.count : 1) * (1 + statistics.inFlight);
}

/** One copy of some layers, here or on a peer, and how fast it is. */
export class Span {
  readonly layers: LayerRange;
  readonly replica: Replica;
  /** Absent for this node's own. */
  readonly remote: { readonly peer: Peer; readonly peerId: string; readonly id: string } | undefined;
  roundTripMs = 0;
  #stepMs = UNKNOWN_MS;
  #measuredAt = -Infinity;
  #firstMeasure: Promise<void> | undefined;

  constructor(layers: LayerRange, replica: Replica, remote?: Span["remote"]) {
    this.layers = layers;
    this.replica = replica;
    this.remote = remote;
  }

  /** What the span adds to each token. */
  get costMs(): number {
    return this.remote ? this.roundTripMs + this.#stepMs : expectedStepMs(this.replica.model);
  }

  /** Waits only for the first measure. Later ones serve the next caller. */
  measured(): Promise<void> | undefined {
    if (this.remote && performance.now() - this.#measuredAt > MEASURE_LIFETIME_MS) {
      this.#measuredAt = performance.now();
      const measuring = this.#measure(this.remote);
      this.#firstMeasure ??= measuring;
    }
    return this.#firstMeasure;
  }

  async #measure({ peer, peerId, id }: NonNullable<Span["remote"]>): Promise<void> {
    const stub = PollenSessions.getStub(peer, peerId, { timeoutMs: MEASURE_TIMEOUT_MS });
    try {
      // The first call may have to dial.
      await stub.rpc_measure(id);
      const sentAt = performance.now();
      const stepMs = await stub.rpc_measure(id);
      this.roundTripMs = performance.now() - sentAt;
      this.#stepMs = typeof stepMs === "number" && stepMs >= 0 ? Math.min(stepMs, UNKNOWN_MS) : UNKNOWN_MS;
    } catch {
      this.#stepMs = UNKNOWN_MS;
    }
  }
}

/**
 * The cheapest spans that reach from the first layer to the last, if any do. Each is entered at its first layer
 * and left where the next begins, so spans may overlap.
 */
export function cheapestChain<T extends { readonly layers: LayerRange }>(
  spans: readonly T[],
  costOf: (span: T) => number,
): T[] | undefined {
  const chains: { spans: T[]; cost: number; reach: LayerRange }[] = [];
  const cheapest = (fitting: typeof chains) => fitting.sort((a, b) => a.cost - b.cost).at(0);
  for (const span of spans.toSorted((a, b) => a.layers.from - b.layers.from)) {
    const { from } = span.layers;
    const before =
      from === 0
        ? { spans: [], cost: 0 }
        : cheapest(chains.filter(({ reach }) => reach.from < from && from <= reach.to));
    if (before)
      chains.push({ spans: [...before.spans, span], cost: before.cost + costOf(span), reach: span.layers });
  }
  return cheapest(chains.filter(({ reach }) => reach.to === reach.total))?.spans;
}
