import { messageOf } from "@pollen-ml/core";
import { specNamed, type Tensors } from "@pollen-ml/model-runtime";
import { Tensor } from "@pollen-ml/tensor-serialization";
import type { TensorSpec, TritonModelConfig } from "../config/triton-model-config.js";
import { type TensorLike, toTensor } from "../protocol/tensor-like.js";
import { ClientValueError } from "./errors.js";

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
      tensors[config.inputs[i].name] = toInput(inputs[i], config.inputs[i], hasBatchAxis);
    }
  } else {
    for (const [name, value] of Object.entries(inputs)) {
      const spec = specNamed(config.inputs, name);
      if (!spec) throw new ClientValueError(`got input '${name}', but ${describeInputs(config)}`);
      tensors[name] = toInput(value, spec, hasBatchAxis);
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

function toInput(value: TensorLike, { name, dtype, shape }: TensorSpec, hasBatchAxis: boolean): Tensor {
  if (value instanceof Tensor) return value;
  try {
    return toTensor(value, dtype, hasBatchAxis ? [-1, ...shape] : shape);
  } catch (cause) {
    throw new ClientValueError(`input '${name}': ${messageOf(cause)}`, { cause });
  }
}
