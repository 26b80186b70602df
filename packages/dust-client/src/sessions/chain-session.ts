import { randomUUID } from "node:crypto";
import { messageOf, PollenError } from "@pollen-ml/core";
import type { InferRequest, InferResponse, LayerRange } from "@pollen-ml/model-runtime";
import type { Tensor } from "@pollen-ml/tensor-serialization";
import { formatLayers, missingLayers } from "./coverage.js";
import { History } from "./history.js";
import { Hop, type HopContext } from "./hop.js";
import { cheapestChain, type Span } from "./spans.js";

export interface ChainContext extends Omit<HopContext, "canReplace"> {
  readonly layers: LayerRange;
  /** The most rows in a step. */
  readonly maxRows: number;
  readonly replaysSteps: boolean;
  spans(): readonly Span[];
}

/** Failures in one step, past which the step is more likely at fault than the peers. */
const MAX_FAILURES = 8;
/** A relay sends its rows twice, so it is for steps that wait on distance rather than on bandwidth. */
const MAX_RELAYED_ROWS = 32;
const MIN_RELAYED_ROUND_TRIP_MS = 2;
const MAX_STEPWISE_REPLAY_MS = 30_000;

/** One sequence on a chain of spans. It keeps what each was given, and so can carry on without any of them. */
export class ChainSession {
  readonly #context: ChainContext;
  /** By the layer at which a hop is entered. */
  readonly #histories = new Map<number, History>();
  #hops: readonly Hop[] = [];

  constructor(context: ChainContext) {
    this.#context = context;
  }

  async step(request: InferRequest, position: number, rows: Tensor): Promise<InferResponse> {
    if (position > this.#historyAt(0).length)
      throw new PollenError("NOT_FOUND", `the sequence has not come as far as position ${position}`);
    const refusing = new Set<Span>();
    if (this.#hops.length === 0 || !this.#hops.every(({ span }) => span.replica.usable))
      await this.#plan(refusing);
    for (let failures = 0; ; failures++) {
      for (const history of this.#histories.values()) history.rewind(position);
      for (const hop of this.#hops) {
        hop.length = Math.min(hop.length, position);
        hop.failure = undefined;
      }
      try {
        await this.#replay(position, request);
        return await this.#pass(request, position, rows);
      } catch (error) {
        const failed = this.#hops.filter(({ failure }) => failure);
        if (failed.length === 0 || failed[0].failure === "final" || failures === MAX_FAILURES) throw error;
        for (const { span, failure } of failed)
          if (failure === "refused" || failure === "broken") refusing.add(span);
        await this.#plan(refusing, error);
      }
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#hops.map((hop) => hop.close()));
  }

  #historyAt(layer: number): History {
    const history = this.#histories.get(layer) ?? new History();
    this.#histories.set(layer, history);
    return history;
  }

  #exitLayer(index: number): number {
    return this.#hops[index + 1]?.span.layers.from ?? this.#context.layers.total;
  }

  #usableSpans(excluded: ReadonlySet<Span>): Span[] {
    return this.#context.spans().filter((span) => span.replica.usable && !excluded.has(span));
  }

  async #plan(excluded: ReadonlySet<Span>, cause?: unknown): Promise<void> {
    const kept = new Map(this.#hops.map((hop) => [hop.span, hop]));
    const choose = async () => {
      await Promise.all(this.#usableSpans(excluded).map((span) => span.measured()));
      // A span that holds the cache saves a replay, which outweighs any difference in speed.
      return cheapestChain(this.#usableSpans(excluded), (span) => (kept.get(span)?.length ? 0 : span.costMs));
    };
    let chain = await choose();
    if (!chain) {
      await Promise.all(
        this.#context.spans().map(({ replica: { health } }) => health?.banned && health.probe()),
      );
      chain = await choose();
    }
    if (!chain) throw this.#gap(excluded, cause);

    const canReplace = (span: Span) =>
      cheapestChain(this.#usableSpans(new Set([span])), () => 0) !== undefined;
    this.#hops = chain.map((span) => kept.get(span) ?? new Hop(span, { ...this.#context, canReplace }));
    for (const layer of this.#histories.keys())
      if (!chain.some(({ layers }) => layers.from === layer)) this.#histories.delete(layer);
    await Promise.all([...kept.values()].map((hop) => this.#hops.includes(hop) || hop.close()));
  }

  #gap(excluded: ReadonlySet<Span>, cause: unknown): PollenError {
    const { model, total } = this.#context.layers;
    const missing = formatLayers(
      missingLayers(
        this.#usableSpans(excluded).map(({ layers }) => layers),
        total,
      ),
    );
    const detail = cause
      ? `: ${messageOf(cause)}`
      : "; start a node with these --blocks and the same --precision";
    return new PollenError("UNAVAILABLE", `no peer serves layers ${missing} of '${model}'${detail}`, {
      cause,
    });
  }

  /** Brings each span's cache, and the history of the span after it, up to `position`. */
  async #replay(position: number, { priority, signal }: InferRequest): Promise<void> {
    const { layers } = this.#context;
    for (const [index, hop] of this.#hops.entries()) {
      const exitLayer = this.#exitLayer(index);
      const next = exitLayer < layers.total ? this.#historyAt(exitLayer) : undefined;
      let start = Math.min(hop.length, next?.length ?? position);
      for (const end of start < position ? this.#replayEnds(hop, start, position) : []) {
        const rows = this.#historyAt(hop.span.layers.from).read(start, end);
        const [rowCount] = rows.shape;
        const { outputs } = await hop.step({ position: start, exitLayer, rows, rowCount, priority, signal });
        if (next && next.length < end) next.write(start, outputs.hidden_states);
        start = end;
      }
    }
  }

  /** Where to cut a replay into steps. */
  #replayEnds({ span }: Hop, start: number, position: number): number[] {
    const { maxRows, replaysSteps } = this.#context;
    const original = this.#historyAt(0).endsAfter(start);
    if (replaysSteps && original.length * span.costMs <= MAX_STEPWISE_REPLAY_MS) return original;
    const length = Math.ceil((position - start) / maxRows);
    return Array.from({ length }, (_, step) => Math.min(position, start + (step + 1) * maxRows));
  }

  async #pass(request: InferRequest, position: number, first: Tensor): Promise<InferResponse> {
    const { priority, signal, bid } = request;
    const hops = this.#hops;
    const [rowCount] = first.shape;
    const tickets = hops.map(({ span }, index) => {
      const isFar = span.roundTripMs >= MIN_RELAYED_ROUND_TRIP_MS && hops[index - 1]?.span.remote;
      return isFar && rowCount <= MAX_RELAYED_ROWS ? randomUUID() : undefined;
    });
    const responses: Promise<InferResponse>[] = [];
    for (const [index, hop] of hops.entries()) {
      const { from, total } = hop.span.layers;
      const exitLayer = this.#exitLayer(index);
      const [ticket, relayTicket] = [tickets[index], tickets[index + 1]];
      const relay = relayTicket && {
        relay_to: String(hops[index + 1].span.remote?.peerId),
        relay_ticket: relayTicket,
      };
      const parameters = { ...request.parameters, ...(ticket && { ticket }), ...relay };
      const step = {
        position,
        exitLayer,
        rowCount,
        parameters,
        priority,
        signal,
        bid: bid && (bid * (exitLayer - from)) / total,
      };
      const arriving =
        responses[index - 1]?.then(({ outputs }) => outputs.hidden_states) ?? Promise.resolve(first);
      const recorded = arriving.then((rows) => {
        this.#historyAt(from).write(position, rows);
        return rows;
      });
      const response = ticket
        ? hop.step({ ...step, rows: recorded }).finally(() => recorded)
        : recorded.then((rows) => hop.step({ ...step, rows }));
      responses.push(response);
    }
    for (const outcome of await Promise.allSettled(responses))
      if (outcome.status === "rejected") throw outcome.reason;
    return responses[responses.length - 1];
  }
}
