import { invalidArgument, PollenError } from "@pollen-ml/core";
import type { TensorInfo } from "@pollen-ml/model-runtime";
import type { EmbeddingDescription } from "../description/describe.js";
import { findOutput, type Head } from "./head.js";
import { applyDense, normalize, pool } from "./pooling.js";

/** `hiddenSize` is for a graph that leaves its width open. */
export function embeddingHead(
  description: EmbeddingDescription,
  graphOutputs: readonly TensorInfo[],
  hiddenSize: number,
): Head {
  const { name, shape } = findOutput(graphOutputs, [
    "sentence_embedding",
    "last_hidden_state",
    "token_embeddings",
  ]);
  // An export of the whole sentence-transformers model has done the pooling and the dense layers itself.
  const pooledByGraph = name === "sentence_embedding";
  const graphWidth = Math.max(shape.at(-1) ?? 0, 0) || hiddenSize;
  const pooledWidth = graphWidth * description.pooling.length;
  const fullWidth = pooledByGraph
    ? graphWidth
    : description.dense.reduce((inputs, { weight, bias }) => {
        if (weight.length !== inputs * bias.length) {
          throw invalidArgument(
            `a Dense module takes ${weight.length / bias.length} numbers, but is given ${inputs}`,
          );
        }
        return bias.length;
      }, pooledWidth);
  if (!(fullWidth > 0))
    throw new PollenError("UNSUPPORTED", `neither the graph nor config.json gives the width of '${name}'`);
  const defaultWidth = Math.min(description.dimensions ?? fullWidth, fullWidth);

  const summarize = (tokens: Float32Array, first: number) => {
    const pooled = new Float32Array(pooledWidth);
    for (const [index, mode] of description.pooling.entries())
      pooled.set(pool(mode, tokens, graphWidth, first), index * graphWidth);
    return description.dense.reduce(applyDense, pooled);
  };

  return {
    graphOutput: name,
    inputs: [
      { name: "text", dtype: "BYTES", shape: [-1, 1], optional: true },
      { name: "token_ids", dtype: "BYTES", shape: [-1, 1], optional: true },
    ],
    outputs: [{ name: "embedding", dtype: "FP32", shape: [-1, defaultWidth] }],
    reader(
      { dimensions: width = defaultWidth, normalize: unitLength = description.normalize },
      promptLength,
    ) {
      if (width > fullWidth)
        throw invalidArgument(`'dimensions' is ${width}, but the model's vectors have ${fullWidth}`);
      const first = description.includePrompt ? 0 : promptLength;
      return {
        width,
        read(output, length) {
          const vector = (
            pooledByGraph ? output : summarize(output.subarray(0, length * graphWidth), first)
          ).subarray(0, width);
          return unitLength ? normalize(vector) : vector;
        },
        respond: (embedding) => ({ outputs: { embedding } }),
      };
    },
  };
}
