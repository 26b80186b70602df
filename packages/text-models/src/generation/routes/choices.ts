import { createHmac, randomBytes } from "node:crypto";
import { checkLimit } from "@pollen-ml/core";
import type { InferResponse, Model, Parameters, Tensors } from "@pollen-ml/model-runtime";
import { fromValues, toValues } from "@pollen-ml/tensor-serialization";
import type { Call } from "../../routes/route.js";
import type { Ending, TokenLogprobs } from "../contract.js";
import { type CommonRequest, MAX_CHOICES } from "./requests.js";

/** Some of the text of one answer. */
export interface Piece {
  readonly index: number;
  readonly text: string;
  readonly logprobs: readonly TokenLogprobs[] | undefined;
  readonly ending: Ending | undefined;
}

export interface Order extends CommonRequest {
  readonly prompts: readonly Tensors[];
  readonly top_logprobs: number | undefined;
}

/** No caller at another door can work out the key of one at this. */
const CACHE_KEY_SECRET = randomBytes(32);

/** Writes `n` answers to each prompt side by side, so that their steps share batches. */
export async function* writeChoices(model: Model, order: Order, call: Call): AsyncIterable<Piece> {
  const { prompts, n = 1, seed, dust, stream = false } = order;
  const count = prompts.length * n;
  checkLimit("the request", count, { name: "MAX_CHOICES", max: MAX_CHOICES, unit: "answers" });
  const { max_tokens, temperature, top_p, top_k, top_logprobs, ignore_eos, draft } = order;
  const owner = JSON.stringify([call.caller, order.user, order.prompt_cache_key]);
  const cache_key = createHmac("sha256", CACHE_KEY_SECRET).update(owner).digest("base64");
  const settings = {
    max_tokens,
    temperature,
    top_p,
    top_k,
    top_logprobs,
    ignore_eos,
    draft,
    stream,
    cache_key,
  };
  const stops = [order.stop ?? []].flat();
  const stop = fromValues("BYTES", [stops.length], stops);

  // Not `AbortSignal.any`: Node keeps such a signal, and all that it refers to, for as long as it has a listener.
  const others = new AbortController();
  const { signal } = others;
  const leave = () => others.abort(call.signal.reason);
  call.signal.throwIfAborted();
  const answers = Array.from({ length: count }, (_, index) => {
    const own = {
      ...settings,
      seed: seed === undefined ? seed : seed + (index % n),
      dust: dust && dust / count,
    };
    const parameters = Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined));
    const inputs = { ...prompts[Math.floor(index / n)], stop };
    return model.stream({ inputs, parameters: parameters as Parameters, signal })[Symbol.asyncIterator]();
  });
  const next = async (index: number) => ({ index, step: await answers[index].next() });
  const pending = new Map(answers.map((_, index) => [index, next(index)]));
  call.signal.addEventListener("abort", leave);
  try {
    while (pending.size > 0) {
      const { index, step } = await Promise.race(pending.values());
      // Moving to the back gives each answer its turn.
      pending.delete(index);
      if (step.done) continue;
      const following = next(index);
      following.catch(() => {});
      pending.set(index, following);
      if (step.value.outputs.text_output) yield toPiece(index, step.value);
    }
  } finally {
    call.signal.removeEventListener("abort", leave);
    others.abort();
    await Promise.allSettled([...pending.values(), ...answers.map((answer) => answer.return?.())]);
  }
}

function toPiece(index: number, { outputs, parameters }: InferResponse): Piece {
  return {
    index,
    text: String(toValues(outputs.text_output)[0]),
    logprobs: parameters?.logprobs === undefined ? undefined : JSON.parse(String(parameters.logprobs)),
    ending: parameters?.finish_reason ? (parameters as Ending) : undefined,
  };
}

/** A prompt counts once, however many answers it has. */
export function usageOf(finished: readonly Piece[], { n = 1 }: Order): object {
  const sum = (pieces: readonly Piece[], field: keyof Ending) =>
    pieces.reduce((total, { ending }) => total + Number(ending?.[field]), 0);
  const firsts = finished.filter(({ index }) => index % n === 0);
  const [prompt_tokens, completion_tokens] = [
    sum(firsts, "prompt_tokens"),
    sum(finished, "completion_tokens"),
  ];
  return {
    prompt_tokens,
    completion_tokens,
    total_tokens: prompt_tokens + completion_tokens,
    prompt_tokens_details: { cached_tokens: sum(firsts, "cached_tokens") },
  };
}
