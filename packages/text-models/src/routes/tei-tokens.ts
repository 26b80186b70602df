import { checkLimit, type Limit, PollenError } from "@pollen-ml/core";
import { z } from "zod";
import { TASKS } from "../description/describe.js";
import type { SequenceEncoder } from "../model/sequences.js";
import { TextModel } from "../model/text-model.js";
import {
  batchOf,
  chooseModel,
  defineRoute,
  jsonList,
  ModelName,
  type Models,
  optional,
  TokenIds,
} from "./route.js";

/** The reply is some twenty times the size of the text. */
const MAX_TOKENIZED: Limit = { name: "MAX_TOKENIZED", max: 2 ** 21, unit: "characters" };

function encoderOf(models: Models, name: string | undefined): SequenceEncoder {
  const model = chooseModel(models, name, TASKS);
  if (model instanceof TextModel) return model.encoder;
  throw new PollenError("UNSUPPORTED", `the tokenizer of model '${model.info.name}' is on another node`);
}

const offset = z.int().nullable().describe("In bytes of UTF-8. Null for a token that was added.");

export const tokenize = defineRoute({
  method: "POST",
  path: "/tokenize",
  summary: "Split texts into the model's tokens, cutting nothing",
  input: z.object({
    inputs: z.union([z.string(), batchOf(z.string())], { error: "expected a string or a list of strings" }),
    model: ModelName,
    add_special_tokens: optional(z.boolean(), "True by default."),
    prompt_name: optional(z.string(), "One of the model's prompts, to put before each text."),
  }),
  output: z.array(
    z.array(z.object({ id: z.int(), text: z.string(), special: z.boolean(), start: offset, stop: offset })),
  ),
  async handle({ inputs, model, add_special_tokens = true, prompt_name }, { models, signal }) {
    const encoder = encoderOf(models, model);
    const texts = [inputs].flat();
    checkLimit(
      "the request",
      texts.reduce((sum, text) => sum + text.length, 0),
      MAX_TOKENIZED,
    );
    const prompt = encoder.choosePrompt({ prompt_name });
    return {
      json: await jsonList(
        texts.length,
        (index) => JSON.stringify(encoder.describeTokens(prompt + texts[index], add_special_tokens)),
        signal,
      ),
    };
  },
});

export const decode = defineRoute({
  method: "POST",
  path: "/decode",
  summary: "Turn token ids back into text",
  input: z.object({
    ids: z.union([TokenIds, batchOf(TokenIds)], {
      error: "expected a list of token ids, or a list of such lists",
    }),
    model: ModelName,
    skip_special_tokens: optional(z.boolean(), "True by default."),
  }),
  output: z.array(z.string()),
  async handle({ ids, model, skip_special_tokens = true }, { models, signal }) {
    const encoder = encoderOf(models, model);
    const lists = (Array.isArray(ids[0]) ? ids : [ids]) as number[][];
    return {
      json: await jsonList(
        lists.length,
        (index) => JSON.stringify(encoder.decode(lists[index], skip_special_tokens)),
        signal,
      ),
    };
  },
});
