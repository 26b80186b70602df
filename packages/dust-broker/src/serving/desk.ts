import { createHmac, randomBytes } from "node:crypto";
import { PollenError } from "@pollen-ml/core";
import { noBackward, withCharge, withoutBid } from "@pollen-ml/dust-client";
import type { InferRequest, InferResponse, SequenceStep, Tensors } from "@pollen-ml/model-runtime";
import type { CallContext } from "@pollen-ml/p2p-rpc";
import type { Hold, Ledger } from "../ledger/ledger.js";
import type { ServedModel } from "./served-model.js";

export type Caller = Pick<CallContext, "remoteId" | "signal">;

/** Keeps a caller at this node's own ports from working out the id of a peer's sequence. */
const SEQUENCE_SECRET = randomBytes(32);
/** Ensembles on different nodes may name each other, and neither node can see that. */
const MAX_HOPS = 8;

/** Runs peers' requests for every door: holds the bid, queues the work, and charges when it is done. */
export class Desk {
  readonly #ledger: Ledger;
  #inFlight = 0;
  #onIdle: (() => void) | undefined;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** With `gradients`, a backward pass. */
  async run(
    served: ServedModel,
    asked: InferRequest,
    caller: Caller,
    gradients?: Tensors,
  ): Promise<InferResponse> {
    const { model } = served;
    const hold = this.#begin(asked, caller);
    try {
      const request = admitted(asked, caller, hold);
      const response = await (gradients ? model.backward?.(request, gradients) : model.infer(request));
      if (!response) throw noBackward(model.info);
      if (!gradients) served.succeeded(request);
      return hold ? await charge(hold, response, caller) : response;
    } catch (error) {
      if (!gradients) served.failed(error);
      throw error;
    } finally {
      this.#end(hold);
    }
  }

  /** If there was a bid, a last response without outputs says what was charged. */
  async *stream(served: ServedModel, asked: InferRequest, caller: Caller): AsyncIterable<InferResponse> {
    const hold = this.#begin(asked, caller);
    try {
      const request = admitted(asked, caller, hold);
      yield* served.model.stream(request);
      served.succeeded(request);
      if (hold) yield await charge(hold, { outputs: {} }, caller);
    } catch (error) {
      served.failed(error);
      throw error;
    } finally {
      this.#end(hold);
    }
  }

  /** Resolves when no request is in flight. */
  idle(): Promise<void> {
    return new Promise((resolve) => {
      this.#onIdle = resolve;
      if (this.#inFlight === 0) resolve();
    });
  }

  #begin({ bid }: InferRequest, { remoteId }: Caller): Hold | undefined {
    this.#inFlight++;
    return bid === undefined ? undefined : this.#ledger.hold(remoteId, bid);
  }

  #end(hold: Hold | undefined): void {
    hold?.release();
    if (--this.#inFlight === 0) this.#onIdle?.();
  }
}

async function charge(hold: Hold, response: InferResponse, { signal }: Caller): Promise<InferResponse> {
  signal.throwIfAborted();
  await hold.charge();
  return withCharge(response, hold.amount);
}

function admitted(request: InferRequest, { remoteId, signal }: Caller, hold: Hold | undefined): InferRequest {
  const hops = (request.hops ?? 0) + 1;
  if (hops > MAX_HOPS) {
    const message = `the request has passed through ${MAX_HOPS} peers (MAX_HOPS); do ensembles name each other?`;
    throw new PollenError("FAILED_PRECONDITION", message);
  }
  return {
    ...request,
    hops,
    parameters: withoutBid(request.parameters),
    sequence: request.sequence && ownSequence(request.sequence, remoteId),
    bid: hold?.amount,
    caller: remoteId,
    placed: true,
    signal,
  };
}

/** Two peers may choose the same id, and neither may reach the other's state. A number stays a number. */
function ownSequence(step: SequenceStep, peerId: string): SequenceStep {
  const digest = createHmac("sha256", SEQUENCE_SECRET).update(`${peerId}/${step.id}`).digest();
  return {
    ...step,
    id: typeof step.id === "string" ? digest.toString("hex") : digest.readBigUInt64BE() >> 1n,
  };
}
