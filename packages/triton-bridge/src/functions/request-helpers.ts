import { toPollenError } from "@pollen-ml/core";
import { mergeRows, splitRows, type Tensors } from "@pollen-ml/model-runtime";
import { concatenate, type Tensor } from "@pollen-ml/tensor-serialization";
import type { TritonModelConfig } from "../config/triton-model-config.js";
import { type TensorLike, toTensor } from "../protocol/tensor-like.js";
import { groupIndices } from "./groups.js";
import { badResult, declaredOutputs, isStream, mapResult, rowsOf, snapshot, toOutputs } from "./results.js";
import type { CallContext, FunctionRequest, InferFunc, ModelContext, TensorFunc } from "./types.js";

// PyTriton's decorators that deal with whole requests. The types are checked where a helper is used, not inside it.

type Result = ReturnType<InferFunc>;

function callContext(
  { config, device, folder }: ModelContext,
  requests: readonly FunctionRequest[],
): CallContext {
  return { config, device, folder, requests, request: requests[0] };
}

/** Calls `func` once with the rows of all the requests, and gives each request its rows of the outputs. */
export function batch<In, Out>(func: NoInfer<TensorFunc<In, Out>>): InferFunc<In, Out>;
export function batch(func: TensorFunc): InferFunc {
  return (requests, context) => {
    const { config } = context;
    if (requests.length === 1) {
      return mapResult(func(requests[0].inputs, callContext(context, requests)), (outputs) => [
        outputs,
      ]) as Result;
    }
    const inputs = mergeRows(requests.map((request) => request.inputs));
    const rowCounts = requests.map((request) => rowsOf(request.inputs));
    return mapResult(func(inputs, callContext(context, requests)), (given) => {
      const outputs = toOutputs(given, config, rowsOf(inputs));
      // Split among the requests, so that each is refused for the name by the strict check.
      const parts = splitRows(declaredOutputs(outputs, config), rowCounts);
      return parts.map((part) => Object.assign({}, outputs, part));
    });
  };
}

/** Calls `func` for each request in turn. */
export function sample<In, Out>(func: NoInfer<TensorFunc<In, Out>>): InferFunc<In, Out>;
export function sample(func: TensorFunc): InferFunc {
  const one: InferFunc = ([request], context) =>
    mapResult(func(request.inputs, callContext(context, [request])), (outputs) => [outputs]) as Result;
  return (requests, context) =>
    callInGroups(
      one,
      requests,
      context,
      requests.map((_, index) => [index]),
    );
}

/** Calls `func` once for each set of input names among the requests. */
export function groupByKeys<In, Out>(func: NoInfer<InferFunc<In, Out>>): InferFunc<In, Out>;
export function groupByKeys(func: InferFunc): InferFunc {
  return (requests, context) => {
    const keys = requests.map(({ inputs }) => JSON.stringify(Object.keys(inputs).sort()));
    return callInGroups(func, requests, context, groupIndices(keys));
  };
}

type Filled<In, Names> = {
  readonly [Name in keyof In]: Name extends Names ? NonNullable<In[Name]> : In[Name];
};

/** Gives optional inputs a value where a request has none. A default has no batch axis, and is repeated for each row. */
export function fillOptionals<In, Out, Names extends string>(
  defaults: Readonly<Record<Names, TensorLike>>,
  func: NoInfer<InferFunc<Filled<In, Names>, Out>>,
): InferFunc<In, Out>;
export function fillOptionals(defaults: Readonly<Record<string, TensorLike>>, func: InferFunc): InferFunc {
  return (requests, context) => {
    const { config } = context;
    const filled = requests.map((request) => {
      const inputs = { ...request.inputs };
      const rows = Math.max(1, rowsOf(inputs));
      for (const name in defaults) inputs[name] ??= defaultInput(name, defaults[name], config, rows);
      return { ...request, inputs } satisfies { inputs: Tensors };
    });
    return func(filled, context);
  };
}

function defaultInput(name: string, value: TensorLike, config: TritonModelConfig, rows: number): Tensor {
  const spec = config.inputs.find((input) => input.name === name);
  if (!spec) throw badResult(config, `has a default for '${name}', which is not an input`);
  const tensor = toTensor(value, spec.dtype, spec.shape);
  return config.batching ? concatenate(Array(rows).fill(tensor.reshape([1, ...tensor.shape]))) : tensor;
}

/** A group that throws fails only its own requests. */
function callInGroups(
  func: InferFunc,
  requests: readonly FunctionRequest[],
  context: ModelContext,
  groups: readonly number[][],
): Result {
  if (groups.length === 1) return func(requests, context);
  async function* parts(): AsyncIterable<unknown[]> {
    for (const group of groups) {
      const spread = (results: readonly unknown[]) => {
        const all = Array(requests.length).fill(undefined);
        for (const [position, index] of group.entries()) all[index] = snapshot(results[position]);
        return all;
      };
      try {
        const result = func(
          group.map((index) => requests[index]),
          context,
        );
        for await (const results of isStream(result) ? result : [result]) yield spread(results as unknown[]);
      } catch (error) {
        yield spread(group.map(() => toPollenError(error)));
      }
    }
  }
  async function joined(): Promise<unknown[]> {
    let all: unknown[] = [];
    for await (const part of parts()) all = part.map((result, index) => result ?? all[index]);
    return all;
  }
  return (context.config.decoupled ? parts() : joined()) as Result;
}
