import type { DenseLayer, PoolingMode } from "../description/sentence-modules.js";

const MIN_NORM = 1e-12;

/** One vector from the rows of `tokens`, leaving out those before `first`. */
export function pool(mode: PoolingMode, tokens: Float32Array, width: number, first: number): Float32Array {
  const end = tokens.length / width;
  const start = Math.min(first, end - 1);
  if (mode === "cls") return tokens.slice(start * width, (start + 1) * width);
  if (mode === "lasttoken") return tokens.slice(-width);

  const vector = new Float32Array(width);
  if (mode === "max") {
    vector.fill(Number.NEGATIVE_INFINITY);
    for (let token = start; token < end; token++) {
      for (let i = 0; i < width; i++) vector[i] = Math.max(vector[i], tokens[token * width + i]);
    }
    return vector;
  }
  let totalWeight = 0;
  for (let token = start; token < end; token++) {
    const weight = mode === "weightedmean" ? token + 1 : 1;
    const offset = token * width;
    for (let i = 0; i < width; i++) vector[i] += weight * tokens[offset + i];
    totalWeight += weight;
  }
  return divide(vector, mode === "mean_sqrt_len_tokens" ? Math.sqrt(totalWeight) : totalWeight);
}

export function applyDense(vector: Float32Array, { weight, bias, tanh }: DenseLayer): Float32Array {
  return bias.map((start, output) => {
    const offset = output * vector.length;
    let sum = start;
    for (let i = 0; i < vector.length; i++) sum += weight[offset + i] * vector[i];
    return tanh ? Math.tanh(sum) : sum;
  });
}

/** Scales a vector to length 1, in place. */
export function normalize(vector: Float32Array): Float32Array {
  let squares = 0;
  for (let i = 0; i < vector.length; i++) squares += vector[i] * vector[i];
  return divide(vector, Math.max(Math.sqrt(squares), MIN_NORM));
}

function divide(vector: Float32Array, divisor: number): Float32Array {
  for (let i = 0; i < vector.length; i++) vector[i] /= divisor;
  return vector;
}
