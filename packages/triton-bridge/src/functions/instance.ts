import { toPollenError } from "@pollen-ml/core";
import type { Outcome } from "@pollen-ml/model-runtime";
import { describe } from "../protocol/parameters.js";
import {
  badResult,
  checkOutputs,
  declaredOutputs,
  isStream,
  rowsOf,
  snapshot,
  toOutputs,
} from "./results.js";
import type { FunctionRequest, InferFunc, ModelContext } from "./types.js";

/** One copy of a model's function, on this thread or in a worker. */
export interface Instance {
  /** How often it has lost what its function kept in memory. */
  readonly deaths?: number;
  run(requests: readonly FunctionRequest[]): Promise<readonly Outcome[]>;
  /** For a decoupled model. A request that gets nothing this time has `undefined`. */
  stream(requests: readonly FunctionRequest[]): AsyncIterable<readonly (Outcome | undefined)[]>;
  close(): Promise<void>;
}

/** Calls a function, and converts and checks what it gives. */
export class LocalInstance implements Instance {
  readonly #func: InferFunc;
  readonly #context: ModelContext;
  readonly #strict: boolean;

  constructor(func: InferFunc, context: ModelContext, strict: boolean) {
    this.#func = func;
    this.#context = context;
    this.#strict = strict;
  }

  async run(requests: readonly FunctionRequest[]): Promise<Outcome[]> {
    const results = await this.#func(requests, this.#context);
    if (isStream(results))
      throw badResult(this.#context.config, "is a generator, so the model must be decoupled");
    return this.#list(results, requests).map((result, index) => this.#outcome(result, requests[index]));
  }

  async *stream(requests: readonly FunctionRequest[]): AsyncIterable<(Outcome | undefined)[]> {
    const result = await this.#func(requests, this.#context);
    for await (const results of isStream(result) ? result : [result]) {
      yield this.#list(results, requests).map((each, index) =>
        each === undefined ? undefined : this.#outcome(each, requests[index]),
      );
    }
  }

  async close(): Promise<void> {}

  #list(results: unknown, { length }: readonly FunctionRequest[]): unknown[] {
    if (Array.isArray(results) && results.length === length) return Array.from(results);
    const got = Array.isArray(results)
      ? results.length
      : `${describe(results)}; wrap it in batch() or sample()`;
    throw badResult(
      this.#context.config,
      `must give a list of ${length} results, one for each request, got ${got}`,
    );
  }

  #outcome(result: unknown, request: FunctionRequest): Outcome {
    if (result instanceof Error) return result;
    const { config } = this.#context;
    try {
      const rows = rowsOf(request.inputs);
      const outputs = toOutputs(result, config, rows);
      if (this.#strict) checkOutputs(outputs, config, rows, config.decoupled ? [] : request.outputs);
      return { outputs: snapshot(declaredOutputs(outputs, config)) };
    } catch (error) {
      return toPollenError(error);
    }
  }
}
