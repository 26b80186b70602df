import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { toPollenError } from "@pollen-ml/core";
import type { InferRequest, InferResponse, Model, Parameters, Tensors } from "@pollen-ml/model-runtime";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { CACHE_FULL } from "../span/attention-cache.js";
import { SpanModel } from "../span/span-model.js";
import { MAX_STEP_TOKENS } from "../span/steps.js";
import { Drafter } from "./drafter.js";

export interface Chance {
  readonly token: number;
  readonly logprob: number;
}

export interface Prediction extends Chance {
  readonly top: readonly Chance[];
}

export interface Decoding extends Pick<InferRequest, "priority" | "signal"> {
  readonly prompt: readonly number[];
  readonly maxTokens: number;
  readonly sampling: Parameters;
  readonly draft: boolean;
  /** Spread over the tokens that the prompt and the longest answer would take. */
  readonly bid: number;
}

const ROOM_POLL_MS = 100;
const MAX_ROOM_POLLS = 600;
/** A cache that is dropped this often in one answer is too small for its load. */
const MAX_REBUILDS = 16;

/** One sequence on a decoder, which is a span of all layers or a chain. It knows which tokens are cached. */
export class Session {
  readonly #decoder: Model;
  readonly #caller: string | undefined;
  readonly #id = randomUUID();
  #cached: number[] = [];
  /** The tokens of the last prompt that did not have to be run. */
  reused = 0;

  constructor(decoder: Model, caller: string | undefined) {
    this.#decoder = decoder;
    this.#caller = caller;
  }

  get length(): number {
    return this.#cached.length;
  }

  /** How many tokens of a prompt need not be run. Its last always is, since that gives the next. */
  reusable(prompt: readonly number[]): number {
    let shared = 0;
    while (shared < prompt.length - 1 && prompt[shared] === this.#cached[shared]) shared++;
    return shared;
  }

  /** The tokens after the prompt, a step's worth at a time. */
  async *decode(decoding: Decoding): AsyncIterable<readonly Prediction[]> {
    const { prompt, maxTokens, sampling, priority, signal } = decoding;
    const tokens = [...prompt];
    const end = prompt.length + maxTokens;
    const drafter = decoding.draft ? new Drafter(prompt) : undefined;
    this.reused = this.reusable(prompt);
    this.#cached.length = this.reused;
    const price = decoding.bid / (end - this.length);
    let unspent = decoding.bid;
    let crowded = false;
    for (let rebuilds = 0; tokens.length < end; ) {
      const known = tokens.slice(this.length, this.length + MAX_STEP_TOKENS);
      const isCaughtUp = this.length + known.length === tokens.length;
      // A step with a draft cannot share a batch, and sharing gains more.
      const draft: number[] =
        (known.length === 1 && !crowded && drafter?.propose(end - tokens.length - 1)) || [];
      const unwatched = crowded || !drafter ? Infinity : drafter.tokensUntilDraft;
      const parameters: Parameters = {
        ...sampling,
        // A chain has to record each step for its replays.
        ahead: this.#decoder instanceof SpanModel ? Math.min(unwatched, end - tokens.length) - 1 : 0,
        position: this.length,
        predictions: isCaughtUp ? 1 + draft.length : 0,
      };
      const bid = Math.min(unspent, price * (known.length + draft.length));
      unspent -= bid;
      const response = await this.#step([...known, ...draft], {
        parameters,
        priority,
        signal,
        bid: bid || undefined,
      }).catch((error) => {
        if (toPollenError(error).code !== "NOT_FOUND" || ++rebuilds > MAX_REBUILDS) throw error;
      });
      if (!response) [this.#cached, this.reused] = [[], 0];
      else this.#cached.push(...known);
      if (!response || !isCaughtUp) continue;

      crowded = response.parameters?.crowded === true;
      const predictions = confirmed(response.outputs, draft);
      for (const { token } of predictions.slice(0, -1)) this.#cached.push(token);
      for (const { token } of predictions) {
        tokens.push(token);
        drafter?.add(token);
      }
      yield predictions;
    }
  }

  /** Frees the cache. It never fails: a decoder that cannot be reached has dropped the cache by itself. */
  async close(): Promise<void> {
    await this.#decoder.infer(this.#request({ inputs: {} }, true)).catch(() => {});
  }

  async #step(tokens: readonly number[], fields: Omit<InferRequest, "inputs">): Promise<InferResponse> {
    const inputs = { input_ids: fromValues("INT32", [tokens.length], tokens) };
    for (let polls = 0; ; polls++) {
      try {
        return await this.#decoder.infer(this.#request({ ...fields, inputs }, false));
      } catch (error) {
        if (!toPollenError(error).message.includes(CACHE_FULL) || polls === MAX_ROOM_POLLS) throw error;
        await sleep(ROOM_POLL_MS, undefined, { signal: fields.signal });
      }
    }
  }

  #request(fields: InferRequest, end: boolean): InferRequest {
    return {
      ...fields,
      sequence: { id: this.#id, start: this.length === 0, end },
      caller: this.#caller,
      placed: true,
    };
  }
}

/** Each prediction holds as long as the draft before it was what the model chose. */
function confirmed({ tokens, logprobs, top_tokens }: Tensors, draft: readonly number[]): Prediction[] {
  const chosen = Array.from(tokens.data as Int32Array);
  const count = top_tokens?.shape[1] ?? 0;
  const logprob = (row: number, column: number) => Number(logprobs?.data[row * (count + 1) + column]);
  const miss = draft.findIndex((token, row) => token !== chosen[row]);
  return (miss < 0 ? chosen : chosen.slice(0, miss + 1)).map((token, row) => ({
    token,
    logprob: logprob(row, 0),
    top: Array.from({ length: count }, (_, rank) => ({
      token: Number(top_tokens.data[row * count + rank]),
      logprob: logprob(row, 1 + rank),
    })),
  }));
}
