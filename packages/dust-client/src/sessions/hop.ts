import { randomUUID } from "node:crypto";
import { PollenError, toPollenError } from "@pollen-ml/core";
import type { InferRequest, InferResponse, Tensors } from "@pollen-ml/model-runtime";
import type { Tensor } from "@pollen-ml/tensor-serialization";
import { Attempt, type Failure } from "../routing/attempt.js";
import { Link } from "./link.js";
import type { Span } from "./spans.js";

export interface HopContext {
  readonly caller: string | undefined;
  /** Whether the chain could do without a span. */
  canReplace(span: Span): boolean;
  onServed(peerId: string, rows: number): void;
}

export interface HopStep extends Pick<InferRequest, "parameters" | "priority" | "bid" | "signal"> {
  readonly position: number;
  readonly exitLayer: number;
  readonly rowCount: number;
  /** A promise where the step has a ticket, and so is sent before its rows are known. */
  readonly rows: Tensor | Promise<Tensor>;
}

/** One sequence on one span. */
export class Hop {
  readonly span: Span;
  /** The rows that the span has cached. */
  length = 0;
  /** Why the last step failed. `forgotten`: the span has dropped its cache. */
  failure: Failure | "forgotten" | undefined;
  readonly #context: HopContext;
  readonly #id = randomUUID();
  #link: Link | undefined;

  constructor(span: Span, context: HopContext) {
    this.span = span;
    this.#context = context;
  }

  async step(step: HopStep): Promise<InferResponse> {
    const { position, exitLayer, rowCount, rows, priority, signal } = step;
    const { replica, remote, layers } = this.span;
    const { caller } = this.#context;
    signal?.throwIfAborted();
    const named = (tensor: Tensor) => ({ [replica.model.info.inputs[0].name]: tensor });
    const request: InferRequest = {
      inputs: rows instanceof Promise ? {} : named(rows),
      parameters: { ...step.parameters, position, exit_layer: exitLayer },
      sequence: { id: this.#id, start: position === 0, end: false },
      // A peer's bid was paid to this node, and must not spend what this node has with others.
      bid: remote && caller !== undefined ? undefined : step.bid,
      priority,
      caller,
      placed: true,
      signal,
    };
    const attempt = new Attempt(replica, request, rowCount, () => this.#context.canReplace(this.span));
    try {
      const response = await this.#send(
        attempt.request,
        rows instanceof Promise ? rows.then(named) : undefined,
      );
      // Where the step before this one failed, no rows came and this span is not at fault.
      const came = !(rows instanceof Promise) || (await rows.then(Boolean, () => false));
      if (came && exitLayer < layers.total && response.outputs.hidden_states?.shape[0] !== rowCount)
        throw new PollenError(
          "INTERNAL",
          `layers ${layers.from}:${layers.to} gave no hidden states for ${rowCount} rows`,
        );
      attempt.succeed();
      if (remote && came) this.#context.onServed(remote.peerId, rowCount);
      this.length = position + rowCount;
      return response;
    } catch (error) {
      const isForgotten = toPollenError(error).code === "NOT_FOUND";
      if (isForgotten) attempt.end();
      this.failure = isForgotten ? "forgotten" : attempt.fail(error);
      if (isForgotten || this.#link?.isOpen === false) this.length = 0;
      throw error;
    }
  }

  /** Frees the span's cache. */
  async close(): Promise<void> {
    if (this.span.remote) return this.#link?.close();
    const sequence = { id: this.#id, start: false, end: true };
    const request = { inputs: {}, sequence, caller: this.#context.caller, placed: true };
    await this.span.replica.model.infer(request).catch(() => {});
  }

  #send(request: InferRequest, followUp: Promise<Tensors> | undefined): Promise<InferResponse> {
    const { remote, replica } = this.span;
    if (!remote) return replica.model.infer(request);
    if (!this.#link?.isOpen) this.#link = new Link(remote);
    return this.#link.step(request, followUp);
  }
}
