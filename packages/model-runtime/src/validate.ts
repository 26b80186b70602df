import { invalidArgument } from "@pollen-ml/core";
import { formatShape, type Shape } from "@pollen-ml/tensor-serialization";
import type { InferRequest, ModelInfo, TensorInfo } from "./model.js";
import { specNamed } from "./tensors.js";

export function shapeFits(shape: Shape, pattern: Shape): boolean {
  return (
    shape.length === pattern.length && pattern.every((size, axis) => size === -1 || size === shape[axis])
  );
}

/** The size of a valid request's batch axis, or 1 where the model has none. */
export function rowCount(info: ModelInfo, request: InferRequest): number {
  if (info.maxBatchSize > 0) {
    for (const name in request.inputs) return request.inputs[name].shape[0];
  }
  return 1;
}

/** Refuses a request that does not fit the model, naming the tensor, what was expected and what came. */
export function validateRequest(info: ModelInfo, request: InferRequest): void {
  const { inputs } = request;
  for (const name in inputs) requireKnown(info, "input", name, info.inputs);
  for (const name of request.outputs ?? []) requireKnown(info, "output", name, info.outputs);

  let first: string | undefined;
  for (const { name, dtype, shape, optional } of info.inputs) {
    const tensor = inputs[name];
    if (tensor === undefined) {
      if (optional) continue;
      throw invalidArgument(`model '${info.name}' needs input '${name}', got [${Object.keys(inputs)}]`);
    }
    if (tensor.dtype !== dtype) throw mismatch(info, name, `datatype ${dtype}`, tensor.dtype);
    if (!shapeFits(tensor.shape, shape)) {
      throw mismatch(info, name, `shape ${formatShape(shape)}`, formatShape(tensor.shape));
    }
    if (info.maxBatchSize === 0) continue;

    const rows = tensor.shape[0];
    if (rows < 1 || rows > info.maxBatchSize) {
      throw mismatch(info, name, `a batch size from 1 to ${info.maxBatchSize} (max_batch_size)`, rows);
    }
    first ??= name;
    if (rows !== inputs[first].shape[0]) {
      throw mismatch(info, name, `batch size ${inputs[first].shape[0]} like input '${first}'`, rows);
    }
  }
}

function requireKnown(info: ModelInfo, kind: string, name: string, known: readonly TensorInfo[]): void {
  if (specNamed(known, name)) return;
  const names = known.map((tensor) => tensor.name);
  throw invalidArgument(`unexpected ${kind} '${name}' for model '${info.name}', expected one of [${names}]`);
}

function mismatch(info: ModelInfo, input: string, expected: string, got: string | number): Error {
  return invalidArgument(`input '${input}' of model '${info.name}': expected ${expected}, got ${got}`);
}
