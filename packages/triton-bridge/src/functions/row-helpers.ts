import { invalidArgument } from "@pollen-ml/core";
import { mergeRows, splitRows, type Tensors } from "@pollen-ml/model-runtime";
import { pad, type Tensor, toRaw, toValues, type Value, type ValueOf } from "@pollen-ml/tensor-serialization";
import { mapValues } from "../config/map-values.js";
import type { TritonModelConfig } from "../config/triton-model-config.js";
import { groupIndices } from "./groups.js";
import { badResult, declaredOutputs, isStream, mapResult, rowsOf, snapshot, toOutputs } from "./results.js";
import type { TensorFunc } from "./types.js";

// PyTriton's decorators that deal with the rows of a batch. They go inside `batch` or `sample`.

function eachRow(tensors: Tensors, rows: number): Tensors[] {
  return splitRows(tensors, Array(rows).fill(1));
}

function valueKey(row: Tensors, names: readonly string[]): string {
  return names.map((name) => row[name] && Buffer.from(toRaw(row[name])).toString("base64")).join();
}

export interface GroupOptions {
  /** Where groups give outputs of different sizes, the shorter ones are padded with this. */
  readonly padWith?: Value;
}

/** Calls `func` once for each combination of values of the named inputs, with the rows that have it. */
export function groupByValues<In, Out>(
  names: NoInfer<readonly (keyof In & string)[]>,
  func: NoInfer<TensorFunc<In, Out>>,
  options?: GroupOptions,
): TensorFunc<In, Out>;
export function groupByValues(
  names: readonly string[],
  func: TensorFunc,
  { padWith }: GroupOptions = {},
): TensorFunc {
  return (inputs, context) => {
    const { config } = context;
    const rows = config.batching ? eachRow(inputs, rowsOf(inputs)) : [];
    const groups = groupIndices(rows.map((row) => valueKey(row, names)));
    if (groups.length <= 1) return func(inputs, context);
    return (async () => {
      const answers: Tensors[] = [];
      for (const group of groups) {
        const given = await func(mergeRows(group.map((index) => rows[index])), context);
        if (isStream(given)) throw badResult(config, "streams, so groupByValues cannot join its groups");
        const outputs = eachRow(snapshot(tensorsOf(given, config, group.length)), group.length);
        for (const [position, index] of group.entries()) answers[index] = outputs[position];
      }
      return mergeRows(padWith === undefined ? answers : padAlike(answers, padWith));
    })();
  };
}

function tensorsOf(given: unknown, config: TritonModelConfig, rows: number): Tensors {
  return declaredOutputs(toOutputs(given, config, rows), config);
}

function padAlike(rows: readonly Tensors[], value: Value): Tensors[] {
  const shapes = mapValues(rows[0], ({ shape }, name) =>
    shape.map((_, axis) => rows.reduce((size, row) => Math.max(size, row[name].shape[axis]), 0)),
  );
  return rows.map((row) => mapValues(row, (tensor, name) => pad(tensor, shapes[name], value)));
}

type Plain<T> = T extends Tensor<infer D> ? ValueOf<D> : T;
type WithFirstValues<In, Names, Squeeze> = {
  readonly [Name in keyof In]: Name extends Names
    ? Squeeze extends false
      ? In[Name]
      : Plain<In[Name]>
    : In[Name];
};

export interface FirstValueOptions<Squeeze extends boolean = boolean> {
  /** Whether the row becomes a plain value, for which it must have one element. True by default. */
  readonly squeeze?: Squeeze;
  /** Whether rows that differ are refused. True by default. */
  readonly strict?: boolean;
}

/** Replaces the named inputs by their first row, for settings that hold for a whole batch. */
export function firstValue<In, Out, const Names extends string, const Squeeze extends boolean = true>(
  names: readonly Names[],
  func: NoInfer<TensorFunc<WithFirstValues<In, Names, Squeeze>, Out>>,
  options?: FirstValueOptions<Squeeze>,
): TensorFunc<In, Out>;
export function firstValue(
  names: readonly string[],
  func: TensorFunc<never>,
  { squeeze = true, strict = true }: FirstValueOptions = {},
): TensorFunc {
  return (inputs, context) => {
    const { batching } = context.config;
    const replaced: Record<string, unknown> = { ...inputs };
    for (const name of names.filter((each) => inputs[each])) {
      const rows = batching ? eachRow({ [name]: inputs[name] }, rowsOf(inputs)) : [inputs];
      if (strict && new Set(rows.map((row) => valueKey(row, [name]))).size > 1) {
        throw invalidArgument(`input '${name}': expected the same value in every row`);
      }
      const first = rows[0][name];
      if (squeeze && first.data.length !== 1) {
        throw invalidArgument(`input '${name}': expected one value in a row, got ${first.data.length}`);
      }
      replaced[name] = squeeze ? toValues(first)[0] : first.reshape(first.shape.slice(batching ? 1 : 0));
    }
    return func(replaced as never, context);
  };
}

/** Repeats the last row up to the next preferred batch size, or the largest. The outputs lose those rows again. */
export function padBatch<In, Out>(func: NoInfer<TensorFunc<In, Out>>): TensorFunc<In, Out>;
export function padBatch(func: TensorFunc): TensorFunc {
  return (inputs, context) => {
    const { config } = context;
    const rows = rowsOf(inputs);
    const sizes = [...(config.batcher?.preferredBatchSize ?? []), config.maxBatchSize];
    const size = Math.min(...sizes.filter((each) => each >= rows));
    if (!config.batching || size === rows) return func(inputs, context);
    const [, last] = splitRows(inputs, [rows - 1, 1]);
    return mapResult(
      func(mergeRows([inputs, ...Array(size - rows).fill(last)]), context),
      (given) => splitRows(tensorsOf(given, config, size), [rows, size - rows])[0],
    );
  };
}
