import type { BatchRunner, InferResponse, StreamingRequest, Tensors } from "@pollen-ml/model-runtime";
import type { Shape } from "@pollen-ml/tensor-serialization";
import type { ModelConfig, ModelTensorConfig } from "../config/index.js";
import { adaptRunner } from "./adapt-runner.js";
import { withBatchAxis } from "./signature.js";

interface Reshape {
  readonly name: string;
  readonly from: Shape;
  readonly to: Shape;
}

/** Gives the runner its inputs in their `reshape` shapes, and callers the outputs in their `dims`. */
export function withReshaping(runner: BatchRunner, config: ModelConfig): BatchRunner {
  const reshapesOf = (tensors: readonly ModelTensorConfig[]): Reshape[] =>
    tensors.flatMap(({ name, dims, reshape }) =>
      reshape ? { name, from: withBatchAxis(config, dims), to: withBatchAxis(config, reshape.shape) } : [],
    );
  const inward = reshapesOf(config.input);
  const outward = reshapesOf(config.output).map(({ name, from, to }) => ({ name, from: to, to: from }));
  if (inward.length + outward.length === 0) return runner;

  const restore = (response: InferResponse) => ({ ...response, outputs: apply(outward, response.outputs) });
  return adaptRunner(runner, {
    async run(requests, crowded) {
      const reshaped = requests.map((request) => ({
        ...request,
        inputs: apply(inward, request.inputs),
        emit: (response: InferResponse) => (request as StreamingRequest).emit(restore(response)),
      }));
      const outcomes = await runner.run(reshaped, crowded);
      return outcomes.map((outcome) => (outcome instanceof Error ? outcome : restore(outcome)));
    },
  });
}

/** The free dimensions of both shapes pair up in order. */
function apply(reshapes: readonly Reshape[], tensors: Tensors): Tensors {
  const result = { ...tensors };
  for (const { name, from, to } of reshapes) {
    const free = tensors[name]?.shape.filter((_, axis) => from[axis] === -1);
    if (free)
      result[name] = tensors[name].reshape(to.map((size) => (size === -1 ? (free.shift() as number) : size)));
  }
  return result;
}
