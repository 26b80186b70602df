import { invalidArgument, type PollenError } from "@pollen-ml/core";
import type { ModelInfo } from "@pollen-ml/model-runtime";
import { z } from "zod";
import { numeric } from "../numeric.js";

// What a model that writes text takes and gives. Routes know only this, so the model may be on another machine.

export const MAX_MESSAGES = 4096;
export const MAX_STOP_STRINGS = 16;
export const MAX_STOP_CHARACTERS = 256;
const MAX_TOP_LOGPROBS = 20;

export const Message = z.object({ role: z.enum(["system", "user", "assistant"]), content: z.string() });
export type Message = z.infer<typeof Message>;

export const SAMPLING = {
  temperature: z.number().min(0).max(2),
  top_p: z.number().min(0).max(1),
  /** 0 and -1 both keep every token. */
  top_k: z.int().min(-1),
  seed: z.number().refine(Number.isInteger, "expected an integer"),
  top_logprobs: z.int().min(0).max(MAX_TOP_LOGPROBS),
};

export const GenerationParameters = z.strictObject({
  /** By default, as many as the context holds. */
  max_tokens: numeric(z.int().positive()).optional(),
  temperature: numeric(SAMPLING.temperature).optional(),
  top_p: numeric(SAMPLING.top_p).optional(),
  top_k: numeric(SAMPLING.top_k).optional(),
  seed: numeric(SAMPLING.seed).optional(),
  /** When present, responses have `logprobs`, with this many alternatives for each token. */
  top_logprobs: numeric(SAMPLING.top_logprobs).optional(),
  ignore_eos: z.boolean().default(false),
  /** Whether to guess tokens from the text so far, and check the guesses together. Default: in fp32. */
  draft: z.boolean().optional(),
  /** False gives the whole text in one response. */
  stream: z.boolean().default(true),
  /** The cache is kept for a later request of the same caller with the same key. */
  cache_key: z.string().max(256).optional(),
  dust: z.unknown().optional(),
  __dust: z.unknown().optional(),
});
export type GenerationParameters = z.infer<typeof GenerationParameters>;

export interface TokenChance {
  readonly token: string;
  readonly logprob: number;
  readonly bytes: readonly number[];
}

/** A response's `logprobs` parameter is a JSON list of these. */
export interface TokenLogprobs extends TokenChance {
  readonly top_logprobs: readonly TokenChance[];
}

/** The parameters of the last response. */
export type Ending = {
  readonly finish_reason: "stop" | "length";
  readonly prompt_tokens: number;
  readonly completion_tokens: number;
  readonly cached_tokens: number;
};

/** A request has one of `text_input`, `messages` (in JSON) and `input_ids`. */
export function generatorInfo(name: string): ModelInfo {
  return {
    name,
    version: "1",
    platform: "pollen_generation",
    inputs: [
      { name: "text_input", dtype: "BYTES", shape: [1], optional: true },
      { name: "messages", dtype: "BYTES", shape: [1], optional: true },
      { name: "input_ids", dtype: "INT32", shape: [-1], optional: true },
      { name: "stop", dtype: "BYTES", shape: [-1], optional: true },
    ],
    outputs: [{ name: "text_output", dtype: "BYTES", shape: [1] }],
    maxBatchSize: 0,
    decoupled: true,
  };
}

/** OpenAI's words, which clients look for. Between peers they are also all that marks the error. */
const CONTEXT_ERROR = "This model's maximum context length is";

export function contextExceeded(contextLength: number, detail: string): PollenError {
  return invalidArgument(`${CONTEXT_ERROR} ${contextLength} tokens. However, ${detail}.`);
}

export function isContextError(message: string): boolean {
  return message.includes(CONTEXT_ERROR);
}
