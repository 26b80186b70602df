import { invalidArgument } from "@pollen-ml/core";
import { formatShape } from "@pollen-ml/tensor-serialization";
import type { ModelInfo, TensorInfo } from "../model.js";
import { shapeFits } from "../validate.js";
import type { GraphSignature, GraphTensor } from "./messages.js";

export type Signature = Pick<ModelInfo, "inputs" | "outputs" | "maxBatchSize">;

/** The most rows in one request where nothing else is declared. */
const DEFAULT_MAX_BATCH_SIZE = 1024;

/** Completes what was declared about a model from its graph, and refuses what contradicts the graph. */
export function completeSignature(graph: GraphSignature, declared: Partial<Signature>): Signature {
  const maxBatchSize = declared.maxBatchSize ?? (looksBatched(graph) ? DEFAULT_MAX_BATCH_SIZE : 0);
  const inputs = completeTensors("input", graph.inputs, declared.inputs ?? []);
  const outputs = completeTensors("output", graph.outputs, declared.outputs ?? []);
  const served = declared.outputs?.length ? outputs.slice(0, declared.outputs.length) : outputs;
  const unbatched = [...inputs, ...served].find(({ shape }) => shape[0] !== -1);
  if (maxBatchSize > 0 && unbatched) {
    const { name, shape } = unbatched;
    throw invalidArgument(
      `max_batch_size ${maxBatchSize} needs a dynamic first axis, but '${name}' is ${formatShape(shape)}`,
    );
  }
  return { maxBatchSize, inputs, outputs: served };
}

function looksBatched({ inputs, outputs }: GraphSignature): boolean {
  const axisNames = new Set(inputs.flatMap(({ firstAxisName }) => firstAxisName ?? []));
  return (
    inputs.length > 0 &&
    axisNames.size <= 1 &&
    inputs.every(({ shape }) => shape.length > 1) &&
    [...inputs, ...outputs].every(({ shape }) => shape[0] === -1)
  );
}

/** The declared tensors, then the graph's others. */
function completeTensors(
  kind: string,
  graph: readonly GraphTensor[],
  declared: readonly TensorInfo[],
): TensorInfo[] {
  for (const { name, dtype, shape } of declared) {
    const actual = graph.find((tensor) => tensor.name === name);
    if (!actual) {
      throw invalidArgument(
        `the model file has no ${kind} '${name}'; it has [${graph.map((tensor) => tensor.name)}]`,
      );
    }
    // ONNX Runtime reports an unknown rank as [].
    const fits = actual.shape.length === 0 || shapeFits(shape, actual.shape);
    if (actual.dtype !== dtype || !fits) {
      const [stated, found] = [
        `${dtype} ${formatShape(shape)}`,
        `${actual.dtype} ${formatShape(actual.shape)}`,
      ];
      throw invalidArgument(`${kind} '${name}' is declared as ${stated}, but the model file has ${found}`);
    }
  }
  const others = graph.filter(({ name }) => !declared.some((tensor) => tensor.name === name));
  return [...declared, ...others.map(({ name, dtype, shape }) => ({ name, dtype, shape }))];
}
