import { invalidArgument, PollenError } from "@pollen-ml/core";
import type { Model, ModelRegistry } from "@pollen-ml/model-runtime";
import { z } from "zod";
import type { Task } from "../description/describe.js";
import { MAX_TEXTS } from "../model/text-model.js";
import { pacedList } from "../pacing.js";
import { taskOf } from "../tasks.js";

export type Models = Pick<ModelRegistry, "models" | "get">;

export interface Call {
  readonly models: Models;
  /** Whatever tells this caller from others: its address and its token. */
  readonly caller: string;
  readonly signal: AbortSignal;
}

export interface Reply {
  /** The body, or the data of each server-sent event. */
  readonly json: string | AsyncIterable<string>;
  /** For each input, whether it was cut. */
  readonly truncated?: readonly boolean[];
}

/** An HTTP route, described once for the server and for the OpenAPI document. */
export interface Route<Input = unknown> {
  readonly method: "GET" | "POST";
  /** A part such as `{model}` becomes a field of the input. */
  readonly path: string;
  readonly summary: string;
  readonly input: z.ZodType<Input>;
  readonly output: z.ZodType;
  handle(input: Input, call: Call): Promise<Reply>;
}

/** The routes of a server that we imitate, and its way of reporting errors. */
export interface Dialect {
  readonly name: string;
  readonly routes: readonly Route[];
  readonly errorSchema: z.ZodType;
  describeError(error: PollenError): { status: number; body: object };
}

export function defineRoute<Input>(route: Route<Input>): Route {
  return route;
}

/** Clients send null for a field that they leave out. */
export function optional<T extends z.ZodType>(schema: T, description: string) {
  return schema
    .nullish()
    .transform((value) => value ?? undefined)
    .describe(description);
}

/** A list whose length is checked before its items, so that an enormous one is refused at once. */
export function listOf<T extends z.ZodType>(item: T, min: number, max: number) {
  return z.preprocess(
    (value) => (Array.isArray(value) && value.length > max ? value.slice(0, max + 1) : value),
    z.array(item).min(min).max(max),
  );
}

export const batchOf = <T extends z.ZodType>(item: T) => listOf(item, 1, MAX_TEXTS);

const isTokenId = (id: unknown) => typeof id === "number" && id >= 0 && (id | 0) === id;

/** Checked in one step, because a schema for the items would report each of a million wrong ones. */
export const TokenIds = z
  .custom<number[]>((ids) => Array.isArray(ids) && ids.length > 0 && ids.every(isTokenId))
  .meta({ type: "array", minItems: 1, items: { type: "integer", minimum: 0 } });

export const EmbeddingInput = z.union([z.string(), batchOf(z.string()), TokenIds, batchOf(TokenIds)], {
  error: `expected a string, 1 to ${MAX_TEXTS} strings, a list of token ids, or 1 to ${MAX_TEXTS} such lists`,
});

export function embeddingBatch(input: z.infer<typeof EmbeddingInput>): string[] | number[][] {
  return (typeof input === "string" || typeof input[0] === "number" ? [input] : input) as
    | string[]
    | number[][];
}

export const ModelName = optional(z.string(), "A model's name or hub id. Needed when several models fit.");

export function textModels(models: Models, tasks?: readonly Task[]): Model[] {
  return models.models().filter(({ info }) => {
    const task = taskOf(info);
    return task !== undefined && (tasks?.includes(task) ?? true);
  });
}

/** The model that a request names, or else the only one for the first of `tasks` that has any. */
export function chooseModel(models: Models, name: string | undefined, tasks: readonly Task[]): Model {
  const served = () =>
    textModels(models, tasks)
      .map(({ info }) => info.name)
      .join(", ");
  if (!name) {
    const [model, other] =
      tasks.map((task) => textModels(models, [task])).find(({ length }) => length > 0) ?? [];
    if (!model) throw new PollenError("NOT_FOUND", `no ${tasks[0]} model is being served`);
    if (other) throw invalidArgument(`several models fit, so set 'model' to one of: ${served()}`);
    return model;
  }
  let model: Model;
  try {
    model = models.get(name.slice(name.lastIndexOf("/") + 1));
  } catch (cause) {
    if ((cause as PollenError).code !== "NOT_FOUND") throw cause;
    throw new PollenError("NOT_FOUND", `there is no model '${name}'; the models that fit are [${served()}]`, {
      cause,
    });
  }
  const task = taskOf(model.info);
  if (task && tasks.includes(task)) return model;
  throw invalidArgument(
    `model '${name}' is for ${task ?? "tensors"}, not ${tasks[0]}; the models that fit are [${served()}]`,
  );
}

/** A JSON list, written a little at a time so that a long one does not hold the event loop. */
export async function jsonList(
  length: number,
  itemJson: (index: number) => string,
  signal: AbortSignal,
): Promise<string> {
  return `[${(await pacedList(length, itemJson, signal)).join(",")}]`;
}
