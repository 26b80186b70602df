import { z } from "zod";
import { listOf, ModelName, optional, TokenIds } from "../../routes/route.js";
import { MAX_MESSAGES, MAX_STOP_STRINGS, SAMPLING } from "../contract.js";

/** The most answers to one request, over all its prompts. */
export const MAX_CHOICES = 32;

/** Clients send many fields at the value that changes nothing. Any other value is refused, never ignored. */
function only(...neutral: unknown[]) {
  const allowed = [null, ...neutral].map((value) => JSON.stringify(value));
  const error = neutral.length > 0 ? `not supported, except as ${allowed[1]}` : "not supported";
  return z
    .unknown()
    .refine((value) => allowed.includes(JSON.stringify(value)), { error })
    .optional()
    .describe(error);
}

const tokenLimit = optional(z.int().positive(), "The most tokens to write.");

const common = {
  model: ModelName,
  max_tokens: tokenLimit,
  temperature: optional(
    SAMPLING.temperature,
    "0 always takes the likeliest token. Default: the model's, or 1.",
  ),
  top_p: optional(SAMPLING.top_p, "Draws from the likeliest tokens that make up this probability."),
  top_k: optional(SAMPLING.top_k, "Draws from this many of the likeliest tokens. 0 means all."),
  seed: optional(SAMPLING.seed, "The same seed gives the same answer."),
  stop: optional(
    z.union([z.string(), listOf(z.string(), 0, MAX_STOP_STRINGS)]),
    "The answer ends before these.",
  ),
  n: optional(z.int().min(1).max(MAX_CHOICES), "How many answers to write."),
  stream: optional(z.boolean(), "Sends the answer as server-sent events."),
  stream_options: optional(
    z.strictObject({ include_usage: z.boolean().nullish() }),
    "Adds an event with the usage.",
  ),
  user: optional(z.string(), "Requests share a cached prefix only if they agree in this."),
  prompt_cache_key: optional(z.string(), "Like `user`."),
  ignore_eos: optional(z.boolean(), "Goes on past the model's end token."),
  draft: optional(z.boolean(), "Whether to draft tokens from the prompt. By default, in fp32 only."),
  dust: optional(z.number().min(0), "A bid for earlier turns in the queues, for the whole answer."),
  frequency_penalty: only(0),
  presence_penalty: only(0),
  logit_bias: only({}),
};

const TextParts = z.array(z.object({ type: z.literal("text"), text: z.string() }));
const ChatMessage = z.strictObject({
  role: z.enum(["system", "developer", "user", "assistant"]),
  content: z.union([z.string(), TextParts], { error: "expected a string or parts of type 'text'" }),
  // These come back when a client appends a reply to its history as it is.
  name: only(),
  refusal: only(),
  audio: only(),
  parsed: only(),
  function_call: only(),
  tool_calls: only([]),
  annotations: only([]),
});

export const ChatRequest = z.strictObject({
  messages: listOf(ChatMessage, 1, MAX_MESSAGES),
  ...common,
  max_completion_tokens: tokenLimit,
  logprobs: optional(z.boolean(), "Reports the log probability of each token."),
  top_logprobs: optional(SAMPLING.top_logprobs, "With `logprobs`, this many alternatives for each token."),
  response_format: only({ type: "text" }),
  tools: only([]),
  tool_choice: only("none", "auto"),
  store: only(false),
});

export const CompletionRequest = z.strictObject({
  prompt: z.union(
    [z.string(), listOf(z.string(), 1, MAX_CHOICES), TokenIds, listOf(TokenIds, 1, MAX_CHOICES)],
    {
      error: `expected a string, a list of token ids, or 1 to ${MAX_CHOICES} of either`,
    },
  ),
  ...common,
  logprobs: optional(
    SAMPLING.top_logprobs,
    "Reports log probabilities, with this many alternatives for each token.",
  ),
  echo: only(false),
  best_of: only(1),
  suffix: only(""),
});

export type CommonRequest = z.infer<z.ZodObject<typeof common>>;
