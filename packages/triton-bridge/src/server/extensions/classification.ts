import { EnsembleModel, type Model, type ModelRegistry } from "@pollen-ml/model-runtime";
import { fromValues, type Tensor, toValues } from "@pollen-ml/tensor-serialization";
import { declarations } from "../../assembly/served-config.js";
import { tensorError } from "../../protocol/tensors.js";

type Scores = ArrayLike<number | bigint> & { slice(start: number, end: number): Scores };

/** An ensemble's output without labels of its own has those of the step that gives it. */
export function labelsOf(registry: ModelRegistry, model: Model, output: string): readonly string[] {
  const own = declarations.get(model)?.labels.get(output);
  if (own || !(model instanceof EnsembleModel)) return own ?? [];
  for (const step of model.steps) {
    const name = step.outputs.find(({ shared }) => shared === output)?.own;
    const source = name && registry.find(step.model, step.version);
    if (source) return labelsOf(registry, source, name);
  }
  return [];
}

/** The `count` highest scores of each row, as `score:index[:label]`. */
export function classify(
  name: string,
  tensor: Tensor,
  { count, labels, isBatch }: { count: number; labels: readonly string[]; isBatch: boolean },
): Tensor {
  const { dtype, shape } = tensor;
  if (dtype === "BYTES" || dtype === "BOOL") {
    throw tensorError({ role: "output", name }, `classification needs numbers, got ${dtype}`);
  }
  const scores = (dtype === "FP16" || dtype === "BF16" ? toValues(tensor) : tensor.data) as Scores;
  const rows = isBatch ? shape[0] : 1;
  const width = scores.length / rows;
  const kept = Math.min(count, width);
  const classes: string[] = [];
  for (let start = 0; start < scores.length; start += width) {
    const row = scores.slice(start, start + width);
    for (const index of highest(row, kept)) {
      const score = dtype.includes("INT") ? row[index] : formatFloat(row[index] as number);
      classes.push(`${score}:${index}${labels[index] ? `:${labels[index]}` : ""}`);
    }
  }
  return fromValues("BYTES", isBatch ? [rows, kept] : [kept], classes);
}

/** The positions of the highest scores, best first and NaN last. Only those that may be among them are sorted. */
function highest(scores: Scores, count: number): number[] {
  const rank = (index: number) => (Number.isNaN(scores[index]) ? -Infinity : scores[index]);
  const best = (indices: number[]) =>
    indices.sort((a, b) => Number(rank(b) > rank(a)) - Number(rank(b) < rank(a))).slice(0, count);
  let candidates: number[] = [];
  let bar: number | bigint | undefined;
  for (let index = 0; index < scores.length; index++) {
    if (bar !== undefined && !(scores[index] > bar)) continue;
    if (candidates.push(index) < 2 * count) continue;
    candidates = best(candidates);
    bar = rank(candidates[count - 1]);
  }
  return best(candidates);
}

/** As C's `%f`. */
function formatFloat(value: number): string {
  if (!Number.isFinite(value)) return String(value).toLowerCase().replace("inity", "");
  return Math.abs(value) < 1e21 ? value.toFixed(6) : `${BigInt(value)}.000000`;
}
