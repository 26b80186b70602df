import { invalidArgument } from "@pollen-ml/core";
import {
  BaseModel,
  type InferRequest,
  type InferResponse,
  type LayerRange,
  type Model,
  type ModelInfo,
} from "@pollen-ml/model-runtime";
import type { Peer } from "@pollen-ml/p2p-rpc";
import { Replica } from "../routing/replica.js";
import type { Route } from "../swarm-client.js";
import { ChainSession } from "./chain-session.js";
import { isLayerRange } from "./coverage.js";
import { Span } from "./spans.js";

/** Where a chain finds other peers' layers. */
export interface ChainSwarm {
  readonly peer: Peer;
  /** Those of a `SwarmClient`, as they are now. */
  readonly routes: readonly Route[];
  /** Called when a peer has answered a step. */
  onServed?(peerId: string, rows: number): void;
}

export interface LayerChainOptions {
  /** This node's own layers. */
  readonly local?: Model;
  /**
   * Replays rows in the steps in which they first came, if that takes under 30 s, rather than in the fewest.
   * For layers whose results depend on how their rows are grouped.
   */
  readonly replaysSteps?: boolean;
  /** Asked at each choice of a chain, so the swarm may be joined later. */
  readonly swarm: () => ChainSwarm | undefined;
}

/**
 * All the layers of a model, wherever they are, taking the steps that `LayerRange` describes. Each sequence gets
 * the fastest chain of spans, and another when one of them is lost. The caller ends its sequences.
 */
export class LayerChain extends BaseModel {
  readonly #layers: LayerRange;
  readonly #swarm: LayerChainOptions["swarm"];
  readonly #replaysSteps: boolean;
  readonly #local: readonly Span[];
  readonly #remote = new WeakMap<Replica, Span>();
  readonly #sessions = new Map<string, ChainSession>();

  /** `info` is that of a span with every layer. */
  constructor(info: ModelInfo, { local, swarm, replaysSteps = false }: LayerChainOptions) {
    super(info);
    if (!info.layers) throw invalidArgument(`model '${info.name}' is not made of layers`);
    this.#layers = info.layers;
    this.#swarm = swarm;
    this.#replaysSteps = replaysSteps;
    this.#local = local?.info.layers ? [new Span(local.info.layers, new Replica(local))] : [];
  }

  protected async execute(request: InferRequest): Promise<InferResponse> {
    const { sequence, caller, inputs, parameters } = request;
    if (!sequence) throw invalidArgument(`a step of '${this.info.name}' needs a sequence id`);
    const key = `${caller} ${sequence.id}`;
    const session = this.#sessions.get(key) ?? this.#open(caller);
    this.#sessions.set(key, session);
    try {
      const [rows] = Object.values(inputs);
      const position = Number(parameters?.position);
      if (!rows) return { outputs: {} };
      if (!Number.isInteger(position) || position < 0) throw invalidArgument("a step needs a position");
      return await session.step(request, position, rows);
    } finally {
      if (sequence.end && this.#sessions.delete(key)) await session.close();
    }
  }

  protected override async release(): Promise<void> {
    await Promise.all([...this.#sessions.values()].map((session) => session.close()));
  }

  #open(caller: string | undefined): ChainSession {
    return new ChainSession({
      layers: this.#layers,
      maxRows: this.info.maxBatchSize,
      replaysSteps: this.#replaysSteps,
      caller,
      spans: () => [...this.#local, ...this.#remoteSpans()],
      // A peer must not earn by running layers for its own request.
      onServed: (peerId, rows) => {
        if (caller === undefined) this.#swarm()?.onServed?.(peerId, rows);
      },
    });
  }

  *#remoteSpans(): Iterable<Span> {
    const swarm = this.#swarm();
    if (!swarm) return;
    const { weights, total } = this.#layers;
    for (const { id, model } of swarm.routes) {
      const { layers, inputs } = model.info;
      if (
        !isLayerRange(layers) ||
        layers.weights !== weights ||
        layers.total !== total ||
        inputs.length === 0
      )
        continue;
      for (const replica of model.replicas) {
        if (!replica.health) continue;
        const span =
          this.#remote.get(replica) ??
          new Span(layers, replica, { peer: swarm.peer, peerId: replica.health.peerId, id });
        this.#remote.set(replica, span);
        yield span;
      }
    }
  }
}
