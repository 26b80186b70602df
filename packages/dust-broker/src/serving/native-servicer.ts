import { invalidArgument, PollenError } from "@pollen-ml/core";
import type { Announcement, InferCall, PollenInference, StepServer } from "@pollen-ml/dust-client";
import type { Handlers } from "@pollen-ml/p2p-rpc";
import type { Caller, Desk } from "./desk.js";
import type { ServedModel } from "./served-model.js";

export interface Shelf {
  /** The healthy models, by id. */
  readonly offered: ReadonlyMap<string, ServedModel>;
  readonly announcement: Announcement;
  replacement(id: string): Promise<unknown> | undefined;
}

/** The door for Pollen peers. It also answers the steps of their sessions. */
export function nativeServicer(
  shelf: Shelf,
  desk: Desk,
): Handlers<typeof PollenInference.methods> & StepServer {
  function find({ model }: InferCall): ServedModel {
    const served = shelf.offered.get(model);
    // Not NOT_FOUND: the caller should try another replica.
    if (served && !served.outdated) return served;
    throw new PollenError("UNAVAILABLE", "the peer no longer serves this model");
  }

  async function answer(call: InferCall, context: Caller, gradients?: InferCall["gradients"]) {
    const replacement = shelf.replacement(call.model);
    if (replacement) await replacement;
    const served = find(call);
    const ahead = served.model.statistics.inFlight;
    return { response: await desk.run(served, call.request, context, gradients), ahead };
  }

  return {
    answer,
    find: (id) => shelf.offered.get(id)?.model,
    rpc_infer: (call, context) => answer(call, context),
    rpc_backward(call, context) {
      if (!call.gradients) throw invalidArgument("a backward call needs the gradients of the outputs");
      return answer(call, context, call.gradients);
    },
    async *rpc_stream(call, context) {
      await shelf.replacement(call.model);
      const served = find(call);
      const ahead = served.model.statistics.inFlight;
      for await (const response of desk.stream(served, call.request, context)) yield { response, ahead };
    },
    rpc_offers: () => shelf.announcement,
  };
}
