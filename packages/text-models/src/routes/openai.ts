import { HTTP_STATUS } from "@pollen-ml/core";
import type { Model } from "@pollen-ml/model-runtime";
import { z } from "zod";
import { TASKS } from "../description/describe.js";
import { isContextError } from "../generation/contract.js";
import { chatCompletions, completions } from "../generation/routes/openai.js";
import { embed, taskOf } from "../tasks.js";
import { vectorJson } from "../vector-json.js";
import {
  chooseModel,
  type Dialect,
  defineRoute,
  EmbeddingInput,
  embeddingBatch,
  jsonList,
  ModelName,
  optional,
  textModels,
} from "./route.js";

const STARTED_AT = Math.floor(Date.now() / 1000);

function base64Json({ buffer, byteOffset, byteLength }: Float32Array): string {
  return `"${Buffer.from(buffer, byteOffset, byteLength).toString("base64")}"`;
}

const embeddings = defineRoute({
  method: "POST",
  path: "/v1/embeddings",
  summary: "Embed texts as vectors of length 1",
  input: z.object({
    input: EmbeddingInput,
    model: ModelName,
    encoding_format: optional(z.enum(["float", "base64"]), "base64 holds little-endian float32."),
    dimensions: optional(z.int().positive(), "Keeps the first numbers of each vector, then normalises."),
    prompt_name: optional(z.string(), "One of the model's prompts, to put before each text."),
    dust: optional(z.number().min(0), "A bid for an earlier turn in the queue."),
  }),
  output: z.object({
    object: z.literal("list"),
    data: z.array(
      z.object({
        object: z.literal("embedding"),
        index: z.int(),
        embedding: z.union([z.array(z.number()), z.string()]),
        truncated: z.literal(true).optional(),
      }),
    ),
    model: z.string(),
    usage: z.object({ prompt_tokens: z.int(), total_tokens: z.int() }),
  }),
  async handle({ input, model: name, encoding_format, dimensions, prompt_name, dust }, { models, signal }) {
    const model = chooseModel(models, name, ["embedding"]);
    const options = { dimensions, prompt_name, dust, normalize: true, signal };
    const { vectors, tokenCount, truncated } = await embed(model, embeddingBatch(input), options);
    const encode = encoding_format === "base64" ? base64Json : vectorJson;
    const item = (index: number) => {
      const cut = truncated[index] ? ',"truncated":true' : "";
      return `{"object":"embedding","index":${index},"embedding":${encode(vectors[index])}${cut}}`;
    };
    const data = await jsonList(vectors.length, item, signal);
    const usage = JSON.stringify({ prompt_tokens: tokenCount, total_tokens: tokenCount });
    return {
      json: `{"object":"list","data":${data},"model":${JSON.stringify(model.info.name)},"usage":${usage}}`,
      truncated,
    };
  },
});

const ModelEntry = z.object({
  id: z.string(),
  object: z.literal("model"),
  created: z.int(),
  owned_by: z.string(),
  task: z.enum(TASKS),
});

function modelEntry({ info }: Model): object {
  return { id: info.name, object: "model", created: STARTED_AT, owned_by: "pollen", task: taskOf(info) };
}

const listModels = defineRoute({
  method: "GET",
  path: "/v1/models",
  summary: "List the text models",
  input: z.object({}),
  output: z.object({ object: z.literal("list"), data: z.array(ModelEntry) }),
  handle: async (_, { models }) => ({
    json: JSON.stringify({ object: "list", data: textModels(models).map(modelEntry) }),
  }),
});

const retrieveModel = defineRoute({
  method: "GET",
  path: "/v1/models/{model}",
  summary: "Describe one text model",
  input: z.object({ model: z.string() }),
  output: ModelEntry,
  handle: async ({ model }, { models }) => ({
    json: JSON.stringify(modelEntry(chooseModel(models, model, TASKS))),
  }),
});

const OWN_CODES: Readonly<Record<string, string>> = {
  NOT_FOUND: "model_not_found",
  UNAUTHENTICATED: "invalid_api_key",
};

export const OPENAI: Dialect = {
  name: "OpenAI",
  routes: [embeddings, chatCompletions, completions, listModels, retrieveModel],
  errorSchema: z.object({
    error: z.object({
      message: z.string(),
      type: z.string(),
      param: z.string().nullable(),
      code: z.string(),
    }),
  }),
  describeError({ code, message, cause }) {
    const status = HTTP_STATUS[code];
    const type = status < 500 ? "invalid_request_error" : "server_error";
    const [issue] = cause instanceof z.ZodError ? cause.issues : [];
    const param = issue?.path[0] ?? (issue?.code === "unrecognized_keys" ? issue.keys[0] : null);
    const own = isContextError(message) ? "context_length_exceeded" : OWN_CODES[code];
    return { status, body: { error: { message, type, param, code: own ?? code.toLowerCase() } } };
  },
};
