import { invalidArgument, validate } from "@pollen-ml/core";
import type { InferRequest, LayerRange, ModelInfo } from "@pollen-ml/model-runtime";
import { z } from "zod";
import { numeric } from "../../numeric.js";
import { SAMPLING } from "../contract.js";
import type { DecoderConfig } from "../decoder/config.js";
import type { Step } from "./messages.js";

/** The most tokens in a step. A longer one would gain no speed, and keep other sessions waiting. */
export const MAX_STEP_TOKENS = 256;
/** A row of logits is as large as the vocabulary. */
const MAX_PREDICTIONS = 64;
/** Those that follow the end of an answer are wasted. */
const MAX_STEPS_AHEAD = 15;

const StepParameters = z.object({
  position: numeric(z.int().min(0)),
  exit_layer: numeric(z.int()).optional(),
  predictions: numeric(z.int().min(0).max(MAX_PREDICTIONS)).default(0),
  ahead: numeric(z.int().min(0)).default(0),
  temperature: numeric(SAMPLING.temperature).default(0),
  top_p: numeric(SAMPLING.top_p).default(1),
  top_k: numeric(SAMPLING.top_k).default(0),
  seed: numeric(SAMPLING.seed).default(0),
  top_logprobs: numeric(SAMPLING.top_logprobs).optional(),
  logits: z.boolean().default(false),
});

export function spanInfo(config: DecoderConfig, layers: LayerRange): ModelInfo {
  const { model, from, to, total } = layers;
  const hidden = { name: "hidden_states", dtype: "FP32", shape: [-1, config.width] } as const;
  const input = from === 0 ? ({ name: "input_ids", dtype: "INT32", shape: [-1] } as const) : hidden;
  const predictions = [
    { name: "tokens", dtype: "INT32", shape: [-1] },
    { name: "top_tokens", dtype: "INT32", shape: [-1, -1] },
    { name: "logprobs", dtype: "FP32", shape: [-1, -1] },
    { name: "logits", dtype: "FP32", shape: [-1, config.vocabulary] },
  ] as const;
  return {
    name: `${model}-layers-${from}-${to}`,
    version: "1",
    platform: "pollen_layers",
    inputs: [{ ...input, optional: true }],
    outputs: to === total ? [hidden, ...predictions] : [hidden],
    maxBatchSize: MAX_STEP_TOKENS,
    stateful: true,
    layers,
  };
}

/** Two callers may choose the same id, and neither may reach the other's cache. */
export function sessionOf({ sequence, caller = "" }: InferRequest): string {
  if (!sequence) throw invalidArgument("a step of a language model needs a sequence id");
  return `${caller} ${sequence.id}`;
}

export function checkTokens(tokens: Iterable<number>, { vocabulary }: DecoderConfig): void {
  for (const token of tokens) {
    if (token < 0 || token >= vocabulary)
      throw invalidArgument(`token ${token} is not in the vocabulary of ${vocabulary}`);
  }
}

/** For a request that has rows, and fits the model's inputs. */
export function readStep(
  request: InferRequest,
  config: DecoderConfig,
  { from, to, total }: LayerRange,
): Step {
  const [{ data, shape }] = Object.values(request.inputs);
  const [tokens] = shape;
  const parameters = validate(StepParameters, request.parameters ?? {}, "the step's parameters");
  const { position, predictions, exit_layer: exitLayer = to } = parameters;
  if (position + tokens > config.contextLength)
    throw invalidArgument(
      `position ${position + tokens} is past the context length, ${config.contextLength}`,
    );
  if (exitLayer <= from || exitLayer > to)
    throw invalidArgument(`exit_layer must be from ${from + 1} to ${to}, not ${exitLayer}`);
  if (predictions > tokens) throw invalidArgument(`${tokens} tokens cannot make ${predictions} predictions`);
  if (from === 0) checkTokens(data as Int32Array, config);
  const canGoOn = from === 0 && exitLayer === total && tokens === 1 && predictions === 1;
  return {
    session: sessionOf(request),
    position,
    tokens,
    // Posting a view would clone the whole buffer behind it.
    input: (data as Int32Array | Float32Array).slice(),
    exitLayer,
    predictions: exitLayer === total ? predictions : 0,
    ahead: canGoOn ? Math.min(parameters.ahead, MAX_STEPS_AHEAD, config.contextLength - position - 1) : 0,
    temperature: parameters.temperature,
    topK: Math.max(0, parameters.top_k),
    topP: parameters.top_p,
    seed: parameters.seed,
    topLogprobs: parameters.top_logprobs,
    wantsLogits: parameters.logits,
  };
}
