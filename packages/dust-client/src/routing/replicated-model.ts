import { PollenError } from "@pollen-ml/core";
import {
  BaseModel,
  type InferRequest,
  type InferResponse,
  type ModelInfo,
  rowCount,
  type Tensors,
} from "@pollen-ml/model-runtime";
import { askedIn, CHARGED_KEY, chargedIn, withCharge, withoutBid } from "../dust/bids.js";
import { noSpending, type SpendingPolicy } from "../dust/policies.js";
import { stake } from "../dust/stake.js";
import type { Attempt } from "./attempt.js";
import { Failover, type Start } from "./failover.js";
import type { Replica } from "./replica.js";
import { Sequences } from "./sequences.js";

export interface RoutingOptions {
  /** What to bid for a request that has no `bid` of its own. */
  readonly policy?: SpendingPolicy;
  /** Called when a peer has answered a request of this node's own, with its rows as this side counts them. */
  readonly onServed?: (peerId: string, rows: number) => void;
}

/** A call that a replica has begun to answer. */
interface Placed<T> {
  readonly first: T;
  readonly attempt: Attempt;
  /** With what the replica charged once it has succeeded, and with nothing otherwise. Returns the charge. */
  settle(charged?: number): number;
}

/** A model with copies on several peers, and perhaps here. Each request goes to one, and to another if that fails. */
export class ReplicatedModel extends BaseModel {
  readonly #failover: Failover;
  readonly #options: RoutingOptions;
  readonly #sequences = new Sequences();

  /** `lookUp` finds replicas anew, and never rejects. */
  constructor(info: ModelInfo, options: RoutingOptions = {}, lookUp: () => Promise<void> = async () => {}) {
    super(info);
    this.#options = options;
    this.#failover = new Failover(info.name, lookUp);
  }

  /** The local copy goes first. */
  get replicas(): readonly Replica[] {
    return this.#failover.balancer.replicas;
  }

  set replicas(replicas: readonly Replica[]) {
    this.#failover.balancer.replicas = replicas;
  }

  backward(request: InferRequest, gradients: Tensors): Promise<InferResponse> {
    return this.#call("rpc_backward", request, async (model, placed) => {
      if (model.backward) return model.backward(placed, gradients);
      throw noBackward(this.info);
    });
  }

  protected execute(request: InferRequest): Promise<InferResponse> {
    return this.#call("rpc_infer", request, (model, placed) => model.infer(placed));
  }

  /** A stream moves to another replica only until its first response. The charge follows its last. */
  protected override async *executeStream(request: InferRequest): AsyncIterable<InferResponse> {
    if (!this.info.decoupled) return yield await this.execute(request);
    const { first, attempt, settle } = await this.#place("rpc_stream", request, async (model, placed) => {
      const responses = model.stream(placed)[Symbol.asyncIterator]();
      return { responses, step: await responses.next() };
    });
    let ended = false;
    let charged = 0;
    try {
      for (let { step } = first; !step.done; step = await first.responses.next()) {
        attempt.replica.health?.heard();
        if (step.value.parameters?.[CHARGED_KEY] === undefined) yield step.value;
        else charged = chargedIn(step.value);
      }
      ended = true;
      attempt.succeed();
      charged = settle(charged);
    } catch (error) {
      ended = true;
      attempt.fail(error);
      settle();
      throw error;
    } finally {
      if (!ended) {
        attempt.end();
        settle();
        await first.responses.return?.();
      }
    }
    if (attempt.request.bid !== undefined) yield withCharge({ outputs: {} }, charged);
  }

  async #call(method: string, request: InferRequest, start: Start<InferResponse>): Promise<InferResponse> {
    const { first, attempt, settle } = await this.#place(method, request, start);
    attempt.succeed();
    const charged = settle(chargedIn(first));
    return attempt.request.bid === undefined ? first : withCharge(first, charged);
  }

  async #place<T>(method: string, request: InferRequest, start: Start<T>): Promise<Placed<T>> {
    const { policy = noSpending, onServed } = this.#options;
    const given = request.bid;
    const bid = stake(given === undefined ? policy : { getPoints: () => given }, request, method);
    const rows = rowCount(this.info, request);
    // A peer's request gets here as a step of an ensemble. The peer must not earn by serving that itself.
    const isOwn = request.caller === undefined;
    const turn =
      this.info.stateful && request.sequence ? await this.#sequences.enter(request.sequence) : undefined;
    const close = (charged?: number) => {
      turn?.leave();
      bid.settle(charged);
    };
    try {
      // A caller whose bid the budget cut to nothing is told so too.
      const isBidding = bid.points > 0 || (given ?? askedIn(request.parameters)) !== undefined;
      const parameters = withoutBid(request.parameters);
      const placed = { ...request, parameters, placed: true, bid: isBidding ? bid.points : undefined };
      const [first, attempt] = await this.#failover.run(
        placed,
        rows,
        isOwn ? start : this.#bidOnlyHere(start),
        turn?.pin,
      );
      const peerId = attempt.replica.health?.peerId;
      const settle = (claimed?: number) => {
        // A place in this node's own queue costs the whole bid.
        const charged = peerId ? Math.min(claimed ?? 0, bid.points) : bid.points;
        close(claimed === undefined ? undefined : charged);
        if (peerId && isOwn && claimed !== undefined) onServed?.(peerId, rows);
        return charged;
      };
      return { first, attempt, settle };
    } catch (error) {
      close();
      throw error;
    }
  }

  /** What a peer has paid here must not spend this node's balance elsewhere. */
  #bidOnlyHere<T>(start: Start<T>): Start<T> {
    return (model, request) =>
      start(model, model === this.#failover.balancer.local?.model ? request : { ...request, bid: undefined });
  }
}

export function noBackward({ name }: ModelInfo): PollenError {
  return new PollenError("UNSUPPORTED", `model '${name}' has no backward pass; it serves forward only`);
}
