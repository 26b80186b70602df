import { invalidArgument } from "@pollen-ml/core";
import type { ModelInfo, TensorInfo } from "@pollen-ml/model-runtime";
import { formatShape, type Shape } from "@pollen-ml/tensor-serialization";
import { dtypeOf, type ModelConfig, type ModelInputConfig, type ModelTensorConfig } from "../config/index.js";

// A config has two signatures: the one that callers see, and the runner's, after reshaping and with state.

export type Signature = Pick<ModelInfo, "inputs" | "outputs" | "maxBatchSize">;
type Declared = Pick<ModelTensorConfig, "name" | "data_type" | "dims" | "reshape"> &
  Partial<ModelInputConfig>;

export function withBatchAxis({ max_batch_size }: ModelConfig, dims: Shape, rows = -1): Shape {
  return max_batch_size > 0 ? [rows, ...dims] : dims;
}

export function publicSignature(config: ModelConfig): Signature {
  const { max_batch_size, input, output } = config;
  if (max_batch_size < 0) throw invalidArgument(`max_batch_size must not be negative, got ${max_batch_size}`);
  return {
    maxBatchSize: max_batch_size,
    inputs: describe(config, "input", input),
    outputs: describe(config, "output", output),
  };
}

/** Without the inputs that the server adds. */
export function runnerSignature(config: ModelConfig): Signature {
  const { maxBatchSize, outputs } = publicSignature(config);
  const reshaped = (tensor: Declared) => ({ ...tensor, dims: tensor.reshape?.shape ?? tensor.dims });
  const states = (config.sequence_batching?.state ?? [])
    .filter(({ output_name }) => outputs.length > 0 && !outputs.some(({ name }) => name === output_name))
    .map((state) => ({ ...state, name: state.output_name }));
  return {
    maxBatchSize,
    inputs: describe(config, "input", config.input.map(reshaped)),
    outputs: describe(config, "output", [...config.output.map(reshaped), ...states]),
  };
}

/** What callers see: the declared tensors, and the runner's others that the server does not handle itself. */
export function servedSignature(config: ModelConfig, runner: Signature): Signature {
  const { control_input = [], state = [] } = config.sequence_batching ?? {};
  const hidden = [
    ...control_input.map(({ name }) => name),
    ...state.flatMap(({ input_name, output_name }) => [input_name, output_name]),
    ...config.batch_input.flatMap(({ target_name }) => target_name),
  ];
  const complete = (declared: readonly TensorInfo[], all: readonly TensorInfo[]) => [
    ...declared,
    ...all.filter(({ name }) => !hidden.includes(name) && !declared.some((tensor) => tensor.name === name)),
  ];
  const { inputs, outputs, maxBatchSize } = publicSignature(config);
  return {
    maxBatchSize: maxBatchSize || runner.maxBatchSize,
    inputs: complete(inputs, runner.inputs),
    outputs: complete(outputs, runner.outputs),
  };
}

function describe(config: ModelConfig, role: string, tensors: readonly Declared[]): TensorInfo[] {
  return tensors.map(({ name, data_type, dims, reshape, optional }, index) => {
    const subject = `${role} '${name}'`;
    if (!name) throw invalidArgument(`${role} ${index + 1} has no name`);
    if (tensors.findIndex((other) => other.name === name) < index)
      throw invalidArgument(`${subject} is declared twice`);
    if (reshape && runsOf(dims) !== runsOf(reshape.shape)) {
      throw invalidArgument(
        `${subject}: dims ${formatShape(dims)} cannot take the shape ${formatShape(reshape.shape)}`,
      );
    }
    return {
      name,
      dtype: dtypeOf(data_type, subject),
      shape: withBatchAxis(config, dims),
      ...(optional && { optional }),
    };
  });
}

/** The element counts between free dimensions, on which two shapes must agree to be reshaped. */
function runsOf(dims: Shape): string {
  const runs = [1];
  for (const size of dims) {
    if (size < 0) runs.push(1);
    else runs[runs.length - 1] *= size;
  }
  return runs.join();
}
