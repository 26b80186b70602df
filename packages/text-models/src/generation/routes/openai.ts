import { randomUUID } from "node:crypto";
import { invalidArgument } from "@pollen-ml/core";
import type { Tensors } from "@pollen-ml/model-runtime";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { z } from "zod";
import { type Call, chooseModel, defineRoute, embeddingBatch, type Reply } from "../../routes/route.js";
import { type Order, type Piece, usageOf, writeChoices } from "./choices.js";
import { ChatRequest, CompletionRequest } from "./requests.js";

/** How one of the two routes spells its replies. */
interface Spelling {
  readonly idPrefix: string;
  readonly object: string;
  readonly chunkObject: string;
  /** `offset` is the length of the answer before this piece, and is absent for its first. */
  choice(piece: Piece, offset: number | undefined): object;
}

const DEFAULT_COMPLETION_TOKENS = 16;

async function answer(order: Order, spelling: Spelling, call: Call): Promise<Reply> {
  const model = chooseModel(call.models, order.model, ["generation"]);
  const head = {
    id: `${spelling.idPrefix}-${randomUUID()}`,
    object: order.stream ? spelling.chunkObject : spelling.object,
    created: Math.floor(Date.now() / 1000),
    model: model.info.name,
  };
  const finished: Piece[] = [];
  const lengths: number[] = [];
  async function* choices() {
    for await (const piece of writeChoices(model, order, call)) {
      const { index, text, ending } = piece;
      if (ending) finished.push(piece);
      yield {
        index,
        ...spelling.choice(piece, lengths[index]),
        finish_reason: ending?.finish_reason ?? null,
      };
      lengths[index] = (lengths[index] ?? 0) + text.length;
    }
  }
  async function* events() {
    for await (const choice of choices()) yield JSON.stringify({ ...head, choices: [choice] });
    if (order.stream_options?.include_usage)
      yield JSON.stringify({ ...head, choices: [], usage: usageOf(finished, order) });
    yield "[DONE]";
  }
  if (order.stream) return { json: events() };
  const whole: object[] = [];
  for await (const choice of choices()) whole[choice.index] = choice;
  return { json: JSON.stringify({ ...head, choices: whole, usage: usageOf(finished, order) }) };
}

function replySchema(choice: z.ZodRawShape) {
  const ending = { logprobs: z.looseObject({}).nullable(), finish_reason: z.enum(["stop", "length"]) };
  return z.object({
    id: z.string(),
    object: z.string(),
    created: z.int(),
    model: z.string(),
    choices: z.array(z.object({ index: z.int(), ...choice, ...ending })),
    usage: z.object({
      prompt_tokens: z.int(),
      completion_tokens: z.int(),
      total_tokens: z.int(),
      prompt_tokens_details: z.object({ cached_tokens: z.int() }),
    }),
  });
}

export const chatCompletions = defineRoute({
  method: "POST",
  path: "/v1/chat/completions",
  summary: "Answer a conversation",
  input: ChatRequest,
  output: replySchema({ message: z.object({ role: z.literal("assistant"), content: z.string() }) }),
  async handle(request, call) {
    if (request.top_logprobs && !request.logprobs)
      throw invalidArgument("'top_logprobs' needs 'logprobs' to be true");
    const messages = request.messages.map(({ role, content }) => ({
      role: role === "developer" ? "system" : role,
      content: typeof content === "string" ? content : content.map(({ text }) => text).join("\n"),
    }));
    const order = {
      ...request,
      prompts: [{ messages: fromValues("BYTES", [1], [JSON.stringify(messages)]) }],
      max_tokens: request.max_completion_tokens ?? request.max_tokens,
      top_logprobs: request.logprobs ? (request.top_logprobs ?? 0) : undefined,
    };
    const choice: Spelling["choice"] = ({ text, logprobs }, offset) => ({
      [request.stream ? "delta" : "message"]: {
        role: offset === undefined ? "assistant" : undefined,
        content: text,
      },
      logprobs: logprobs ? { content: logprobs } : null,
    });
    return answer(
      order,
      { idPrefix: "chatcmpl", object: "chat.completion", chunkObject: "chat.completion.chunk", choice },
      call,
    );
  },
});

function completionChoice({ text, logprobs }: Piece, offset = 0): object {
  if (!logprobs) return { text, logprobs: null };
  let end = offset;
  const columns = {
    tokens: logprobs.map(({ token }) => token),
    token_logprobs: logprobs.map(({ logprob }) => logprob),
    top_logprobs: logprobs.map(({ top_logprobs }) =>
      Object.fromEntries(top_logprobs.map(({ token, logprob }) => [token, logprob])),
    ),
    text_offset: logprobs.map(({ token }) => {
      end += token.length;
      return end - token.length;
    }),
  };
  return { text, logprobs: columns };
}

export const completions = defineRoute({
  method: "POST",
  path: "/v1/completions",
  summary: "Continue a text",
  input: CompletionRequest,
  output: replySchema({ text: z.string() }),
  async handle(request, call) {
    const prompts = embeddingBatch(request.prompt).map(
      (prompt): Tensors =>
        typeof prompt === "string"
          ? { text_input: fromValues("BYTES", [1], [prompt]) }
          : { input_ids: fromValues("INT32", [prompt.length], prompt) },
    );
    const { max_tokens = DEFAULT_COMPLETION_TOKENS, logprobs } = request;
    const spelling = {
      idPrefix: "cmpl",
      object: "text_completion",
      chunkObject: "text_completion",
      choice: completionChoice,
    };
    return answer({ ...request, prompts, max_tokens, top_logprobs: logprobs }, spelling, call);
  },
});
