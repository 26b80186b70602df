import { once } from "node:events";
import { PassThrough } from "node:stream";
import { abortListeners } from "@pollen-ml/core";
import type { InferRequest, InferResponse } from "../model.js";
import { ScheduledModel } from "../scheduler/scheduled-model.js";

/** What the runner of a decoupled model gets. Its `signal` also aborts when the caller stops reading. */
export interface StreamingRequest extends InferRequest {
  /** Resolves when the caller has room for more, or has left. */
  emit(response: InferResponse): Promise<unknown> | undefined;
}

/** A scheduled model that may be decoupled. Its runner then emits responses, and ends the stream by returning. */
export class StreamingModel extends ScheduledModel {
  protected override async *executeStream(request: InferRequest): AsyncIterable<InferResponse> {
    if (!this.info.decoupled) return yield await this.execute(request);
    const responses = new PassThrough({ objectMode: true });
    const reader = new AbortController();
    const { signal } = reader;
    const leave = () => {
      reader.abort(request.signal?.reason);
      responses.destroy(signal.reason);
    };
    const listeners = request.signal && abortListeners(request.signal).add(leave);
    const emit: StreamingRequest["emit"] = (response) =>
      signal.aborted || responses.write(response)
        ? undefined
        : once(responses, "drain", { signal }).catch(() => {});

    let failure: unknown;
    this.execute({ ...request, signal, emit } as StreamingRequest)
      .catch((error) => {
        failure = error;
      })
      .then(() => responses.end());
    try {
      yield* responses;
      if (failure) throw failure;
    } finally {
      listeners?.delete(leave);
      reader.abort();
    }
  }
}
