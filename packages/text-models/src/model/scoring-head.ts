import { invalidArgument } from "@pollen-ml/core";
import type { InferResponse, TensorInfo } from "@pollen-ml/model-runtime";
import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import type { ScoringDescription } from "../description/describe.js";
import { findOutput, type Head } from "./head.js";

const SCORING: Readonly<Record<ScoringDescription["scoring"], (logits: Float32Array) => Float32Array>> = {
  none: (logits) => logits,
  sigmoid: (logits) => logits.map((logit) => 1 / (1 + Math.exp(-logit))),
  softmax(logits) {
    const highest = logits[highestIndex(logits)];
    const weights = logits.map((logit) => Math.exp(logit - highest));
    const total = weights.reduce((sum, weight) => sum + weight);
    return weights.map((weight) => weight / total);
  },
};

function highestIndex(values: Float32Array): number {
  return values.reduce((best, value, index) => (value > values[best] ? index : best), 0);
}

/** Reranking is classification with one label. */
export function scoringHead(
  { labels, scoring }: ScoringDescription,
  graphOutputs: readonly TensorInfo[],
): Head {
  const { name, shape } = findOutput(graphOutputs, ["logits"]);
  const width = labels.length;
  if (shape[1] > 0 && shape[1] !== width) {
    throw invalidArgument(`the graph gives ${shape[1]} logits, but config.json has ${width} labels`);
  }
  // A caller that has only the `Model` interface learns the labels from the response.
  const parameters = { labels: JSON.stringify(labels) };

  const respond = (logits: Tensor<"FP32">): InferResponse => {
    const scores = new Float32Array(logits.data.length);
    const best: string[] = [];
    for (let offset = 0; offset < scores.length; offset += width) {
      const row = logits.data.subarray(offset, offset + width);
      scores.set(SCORING[scoring](row), offset);
      best.push(labels[highestIndex(row)]);
    }
    const label = fromValues("BYTES", [best.length, 1], best);
    return { outputs: { scores: new Tensor("FP32", logits.shape, scores), logits, label }, parameters };
  };

  return {
    graphOutput: name,
    inputs: [
      { name: "text", dtype: "BYTES", shape: [-1, 1] },
      { name: "text_pair", dtype: "BYTES", shape: [-1, 1], optional: true },
    ],
    outputs: [
      { name: "scores", dtype: "FP32", shape: [-1, width] },
      { name: "logits", dtype: "FP32", shape: [-1, width] },
      { name: "label", dtype: "BYTES", shape: [-1, 1] },
    ],
    reader: () => ({ width, read: (logits) => logits, respond }),
  };
}
