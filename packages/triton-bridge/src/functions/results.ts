import { messageOf, PollenError } from "@pollen-ml/core";
import { copyOf, shapeFits, specNamed, type Tensors } from "@pollen-ml/model-runtime";
import { formatShape, Tensor } from "@pollen-ml/tensor-serialization";
import { mapValues } from "../config/map-values.js";
import type { TritonModelConfig } from "../config/triton-model-config.js";
import { describe } from "../protocol/parameters.js";
import { toTensor } from "../protocol/tensor-like.js";
import type { Outputs } from "./types.js";

/** The function is at fault, not its caller. */
export function badResult({ modelName }: TritonModelConfig, problem: string): PollenError {
  return new PollenError("INTERNAL", `the function of model '${modelName}' ${problem}`);
}

export function isStream(result: unknown): result is AsyncIterable<unknown> {
  return typeof (result as AsyncIterable<unknown> | undefined)?.[Symbol.asyncIterator] === "function";
}

/** Converts what a function returns, whether that comes at once, later or as a stream. */
export function mapResult<From, To>(
  result: From | Promise<From> | AsyncIterable<From>,
  convert: (value: From) => To,
): To | Promise<To> | AsyncIterable<To> {
  if (result instanceof Promise) return result.then(convert);
  if (!isStream(result)) return convert(result as From);
  return (async function* () {
    for await (const value of result as AsyncIterable<From>) yield convert(value);
  })();
}

/** What a function gave, safe from its next call. It may write every answer into the same buffer. */
export function snapshot<T>(given: T): T;
export function snapshot(given: unknown): unknown {
  if (typeof given !== "object" || !given || given instanceof Error) return given;
  if (given instanceof Tensor) return copyOf(given);
  if (ArrayBuffer.isView(given)) return Uint8Array.prototype.slice.call(given);
  return Array.isArray(given) ? given.map(snapshot) : mapValues(given as Outputs, snapshot);
}

/** The size of the batch axis, or -1 where nothing tells it. */
export function rowsOf(inputs: Tensors): number {
  for (const name in inputs) return inputs[name].shape[0];
  return -1;
}

/** Makes tensors of the outputs. Other names are kept only so that a check can name them. */
export function toOutputs(given: unknown, config: TritonModelConfig, rows: number): Tensors {
  if (typeof given !== "object" || !given || Array.isArray(given)) {
    throw badResult(config, `must give outputs by name, got ${describe(given)}`);
  }
  const outputs = { ...given } as Record<string, Tensor>;
  for (const { name, dtype, shape } of config.outputs) {
    const value = (given as Outputs)[name];
    try {
      if (value !== undefined)
        outputs[name] = toTensor(value, dtype, config.batching ? [rows, ...shape] : shape);
    } catch (error) {
      throw badResult(config, `gave a bad output '${name}': ${messageOf(error)}`);
    }
  }
  return outputs;
}

/** The declared ones among `outputs`. */
export function declaredOutputs(outputs: Tensors, config: TritonModelConfig): Tensors {
  const declared: Record<string, Tensor> = {};
  for (const { name } of config.outputs) if (outputs[name]) declared[name] = outputs[name];
  return declared;
}

/** `wanted` names the outputs that must be there, and is all of them when absent. */
export function checkOutputs(
  outputs: Tensors,
  config: TritonModelConfig,
  rows: number,
  wanted: readonly string[] | undefined,
): void {
  for (const name in outputs) {
    if (specNamed(config.outputs, name)) continue;
    throw badResult(
      config,
      `gave output '${name}', expected one of [${config.outputs.map((spec) => spec.name)}]`,
    );
  }
  for (const { name, dtype, shape: dims } of config.outputs) {
    const tensor = outputs[name];
    const shape = config.batching ? [rows, ...dims] : dims;
    if (!tensor) {
      if (!wanted || wanted.includes(name)) throw badResult(config, `gave no output '${name}'`);
    } else if (tensor.dtype !== dtype || !shapeFits(tensor.shape, shape)) {
      const got = `${tensor.dtype} ${formatShape(tensor.shape)}`;
      throw badResult(config, `gave output '${name}' as ${got}, expected ${dtype} ${formatShape(shape)}`);
    }
  }
}
