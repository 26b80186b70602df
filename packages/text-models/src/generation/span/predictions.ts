import { PollenError } from "@pollen-ml/core";
import type { Tensors } from "@pollen-ml/model-runtime";
import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import type { Step } from "./messages.js";
import { logSumExp, sample, topTokens } from "./sampling.js";

/** Tokens are chosen where the logits are, because those would be most of a swarm's traffic. */
export function predict(step: Step, logits: Float32Array, vocabulary: number): Tensors {
  const { predictions, topLogprobs } = step;
  const rows = Array.from({ length: predictions }, (_, row) =>
    logits.subarray(row * vocabulary, (row + 1) * vocabulary),
  );
  if (rows.some((row) => Number.isNaN(row[0])))
    throw new PollenError("INTERNAL", "the model's logits are NaN");
  const firstPosition = step.position + step.tokens - predictions + 1;
  const chosen = rows.map((row, index) => sample(row, step, firstPosition + index));
  const outputs: Record<string, Tensor> = { tokens: fromValues("INT32", [predictions], chosen) };
  if (step.wantsLogits) outputs.logits = new Tensor("FP32", [predictions, vocabulary], logits.slice());
  if (topLogprobs === undefined) return outputs;

  const count = Math.min(topLogprobs, vocabulary);
  const top = rows.map((row) => topTokens(row, count));
  const logprobs = rows.flatMap((row, index) => {
    const normalizer = logSumExp(row);
    return [chosen[index], ...top[index]].map((token) => row[token] - normalizer);
  });
  outputs.top_tokens = fromValues("INT32", [predictions, count], top.flat());
  outputs.logprobs = fromValues("FP32", [predictions, 1 + count], logprobs);
  return outputs;
}
