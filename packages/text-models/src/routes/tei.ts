import { type ErrorCode, HTTP_STATUS, invalidArgument } from "@pollen-ml/core";
import { z } from "zod";
import { embed, score } from "../tasks.js";
import { vectorJson } from "../vector-json.js";
import {
  batchOf,
  chooseModel,
  type Dialect,
  defineRoute,
  EmbeddingInput,
  embeddingBatch,
  jsonList,
  listOf,
  ModelName,
  optional,
} from "./route.js";
import { decode, tokenize } from "./tei-tokens.js";

const truncation = {
  truncate: optional(z.boolean(), "False refuses a text that is too long, instead of cutting it."),
  truncation_direction: optional(
    z
      .string()
      .toLowerCase()
      .pipe(z.enum(["left", "right"])),
    "The end that is cut: Right (the default) or Left.",
  ),
};
const rawScores = optional(z.boolean(), "Gives logits instead of probabilities.");

const embedRoute = defineRoute({
  method: "POST",
  path: "/embed",
  summary: "Embed texts",
  input: z.object({
    inputs: EmbeddingInput,
    model: ModelName,
    normalize: optional(z.boolean(), "Scales each vector to length 1. True by default."),
    dimensions: optional(z.int().positive(), "Keeps the first numbers of each vector."),
    prompt_name: optional(z.string(), "One of the model's prompts, to put before each text."),
    ...truncation,
  }),
  output: z.array(z.array(z.number())),
  async handle({ inputs, model, normalize = true, ...options }, { models, signal }) {
    const chosen = chooseModel(models, model, ["embedding"]);
    const { vectors, truncated } = await embed(chosen, embeddingBatch(inputs), {
      ...options,
      normalize,
      signal,
    });
    return { json: await jsonList(vectors.length, (index) => vectorJson(vectors[index]), signal), truncated };
  },
});

const rerank = defineRoute({
  method: "POST",
  path: "/rerank",
  summary: "Order texts by their relevance to a query",
  input: z.object({
    query: z.string(),
    texts: batchOf(z.string()),
    model: ModelName,
    raw_scores: rawScores,
    return_text: optional(z.boolean(), "Repeats each text in the reply."),
    ...truncation,
  }),
  output: z.array(
    z.object({
      index: z.int(),
      score: z.number(),
      text: z.string().optional(),
      truncated: z.literal(true).optional(),
    }),
  ),
  async handle({ query, texts, model, raw_scores, return_text, ...options }, { models, signal }) {
    const pairs = texts.map((text) => [query, text]);
    const { scores, logits, truncated } = await score(chooseModel(models, model, ["reranking"]), pairs, {
      ...options,
      signal,
    });
    // By logit, because the sigmoid rounds different high scores to the same float.
    const ranks = [...texts.keys()]
      .sort((a, b) => logits[b][0] - logits[a][0])
      .map((index) => ({
        index,
        score: (raw_scores ? logits : scores)[index][0],
        text: return_text ? texts[index] : undefined,
        truncated: truncated[index] || undefined,
      }));
    return { json: JSON.stringify(ranks), truncated };
  },
});

const Predictions = z.array(z.object({ label: z.string(), score: z.number() }));

const predict = defineRoute({
  method: "POST",
  path: "/predict",
  summary: "Classify a text, a pair of texts, or a batch of either",
  input: z.object({
    inputs: z.union([z.string(), batchOf(z.string()), batchOf(listOf(z.string(), 1, 2))], {
      error: 'expected "text", ["first", "second"] or a batch such as [["one"], ["two"]]',
    }),
    model: ModelName,
    raw_scores: rawScores,
    ...truncation,
  }),
  output: z.union([Predictions, z.array(Predictions)]),
  async handle({ inputs, model, raw_scores, ...options }, { models, signal }) {
    const isBatch = Array.isArray(inputs[0]);
    if (!isBatch && Array.isArray(inputs) && inputs.length > 2) {
      throw invalidArgument(
        `a flat list is one pair, and this has ${inputs.length} texts; write a batch as [["one"], ["two"]]`,
      );
    }
    const chosen = chooseModel(models, model, ["classification", "reranking"]);
    const { labels, scores, logits, truncated } = await score(
      chosen,
      (isBatch ? inputs : [inputs]) as string[][],
      { ...options, signal },
    );
    const predictions = (row: number) =>
      JSON.stringify(
        labels
          .map((label, id) => ({ label, score: (raw_scores ? logits : scores)[row][id] }))
          .sort((a, b) => b.score - a.score),
      );
    return {
      json: isBatch ? await jsonList(scores.length, predictions, signal) : predictions(0),
      truncated,
    };
  },
});

const ERROR_TYPES: Partial<Record<ErrorCode, string>> = { UNAVAILABLE: "Overloaded", INTERNAL: "Backend" };

export const TEI: Dialect = {
  name: "text-embeddings-inference",
  routes: [embedRoute, rerank, predict, tokenize, decode],
  errorSchema: z.object({ error: z.string(), error_type: z.string() }),
  describeError: ({ code, message }) => ({
    status: code === "INVALID_ARGUMENT" ? 422 : HTTP_STATUS[code],
    body: { error: message, error_type: ERROR_TYPES[code] ?? "Validation" },
  }),
};
