import { messageOf } from "@pollen-ml/core";
import type { Tensors } from "@pollen-ml/model-runtime";
import {
  ARRAY_TYPES,
  formatShape,
  fromValues,
  type Shape,
  Tensor,
  type TypedArray,
  type Value,
} from "@pollen-ml/tensor-serialization";
import type { TensorSpec, TritonModelConfig } from "../config/triton-model-config.js";
import { MAX_RANK } from "../protocol/tensors.js";
import { ClientValueError } from "./errors.js";

export type NestedValues = Value | readonly NestedValues[];

/** A `Tensor` is sent as it is. Anything else takes its dtype from the model's config. */
export type TensorLike = Tensor | TypedArray | NestedValues;

/** In the order of the model's inputs, or by name. */
export type Inputs = readonly TensorLike[] | Readonly<Record<string, TensorLike>>;

type Signature = Pick<TritonModelConfig, "modelName" | "inputs">;

/** Names the inputs and makes tensors of them. With `hasBatchAxis`, the values include it. */
export function toTensors(inputs: Inputs, config: Signature, hasBatchAxis: boolean): Tensors {
  if (typeof inputs !== "object" || !inputs || inputs instanceof Tensor || ArrayBuffer.isView(inputs)) {
    throw new ClientValueError(`pass the inputs in a list or by name; ${describeInputs(config)}`);
  }
  const tensors: Record<string, Tensor> = {};
  if (Array.isArray(inputs)) {
    if (inputs.length > config.inputs.length) {
      throw new ClientValueError(`got ${inputs.length} inputs, but ${describeInputs(config)}`);
    }
    for (let i = 0; i < inputs.length; i++) {
      tensors[config.inputs[i].name] = toTensor(inputs[i], config.inputs[i], hasBatchAxis);
    }
  } else {
    for (const [name, value] of Object.entries(inputs)) {
      const spec = config.inputs.find((input) => input.name === name);
      if (!spec) throw new ClientValueError(`got input '${name}', but ${describeInputs(config)}`);
      tensors[name] = toTensor(value, spec, hasBatchAxis);
    }
  }
  const missing = config.inputs.find(({ name, optional }) => !optional && !Object.hasOwn(tensors, name));
  if (missing) throw new ClientValueError(`input '${missing.name}' is missing; ${describeInputs(config)}`);
  return tensors;
}

export function addBatchAxis(tensors: Tensors): Tensors {
  const batch: Record<string, Tensor> = {};
  for (const name in tensors) batch[name] = tensors[name].reshape([1, ...tensors[name].shape]);
  return batch;
}

export function stripBatchAxis(tensors: Tensors): Tensors {
  const sample: Record<string, Tensor> = {};
  for (const name in tensors) {
    const tensor = tensors[name];
    sample[name] = tensor.shape[0] === 1 ? tensor.reshape(tensor.shape.slice(1)) : tensor;
  }
  return sample;
}

function describeInputs({ modelName, inputs }: Signature): string {
  return `model '${modelName}' takes ${inputs.map(({ name }) => `'${name}'`).join(", ") || "none"}`;
}

function toTensor(
  value: TensorLike,
  { name, dtype, shape: dims }: TensorSpec,
  hasBatchAxis: boolean,
): Tensor {
  if (value instanceof Tensor) return value;
  try {
    if (Array.isArray(value) && Array.isArray(value[0])) {
      const shape = nestedShape(value);
      return fromValues(dtype, shape, flattenExactly(value, shape, 0, []));
    }
    const flat =
      Array.isArray(value) || (ArrayBuffer.isView(value) && dtype !== "BYTES")
        ? (value as unknown[])
        : [value];
    const shape = fitShape(hasBatchAxis ? [-1, ...dims] : dims, flat.length);
    // A Uint16Array given for half floats holds their bits.
    const isOwnType = dtype !== "BYTES" && (flat as unknown) instanceof ARRAY_TYPES[dtype];
    return isOwnType ? new Tensor(dtype, shape, value as TypedArray) : fromValues(dtype, shape, flat);
  } catch (cause) {
    throw new ClientValueError(`input '${name}': ${messageOf(cause)}`, { cause });
  }
}

/** The shape of a flat list, which is known when the model leaves at most one dimension free. */
function fitShape(declared: Shape, count: number): Shape {
  const fixed = declared.reduce((product, size) => (size < 0 ? product : product * size), 1);
  const free = declared.filter((size) => size < 0).length;
  if (free > 1 && count !== fixed) {
    throw new Error(`a flat list does not say how it fills shape ${formatShape(declared)}; nest it`);
  }
  if (count % fixed !== 0) throw new Error(`${count} elements do not fill shape ${formatShape(declared)}`);
  return declared.map((size) => (size < 0 ? count / fixed : size));
}

function nestedShape(list: readonly unknown[]): Shape {
  const shape: number[] = [];
  for (let item: unknown = list; Array.isArray(item) && shape.length < MAX_RANK.max; item = item[0]) {
    shape.push(item.length);
  }
  return shape;
}

function flattenExactly(list: unknown, shape: Shape, axis: number, flat: unknown[]): unknown[] {
  if (!Array.isArray(list) || list.length !== shape[axis]) {
    const got = Array.isArray(list) ? list.length : "a single value";
    throw new Error(`expected every list along axis ${axis} to hold ${shape[axis]} items, got ${got}`);
  }
  if (axis === shape.length - 1) for (const item of list) flat.push(item);
  else for (const item of list) flattenExactly(item, shape, axis + 1, flat);
  return flat;
}
