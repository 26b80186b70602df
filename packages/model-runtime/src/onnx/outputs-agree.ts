import { type Tensor, toValues } from "@pollen-ml/tensor-serialization";
import type { Tensors } from "../model.js";
import { shapeFits } from "../validate.js";

/** As a share of a tensor's largest value: kernels round differently at different batch sizes. */
const TOLERANCE: Partial<Record<Tensor["dtype"], number>> = { FP16: 1e-2, FP32: 1e-4, FP64: 1e-9 };

/** Whether two runs gave the same answer, rounding aside. */
export function outputsAgree(expected: Tensors, actual: Tensors): boolean {
  return Object.entries(expected).every(([name, tensor]) => tensorsAgree(tensor, actual[name]));
}

function tensorsAgree(expected: Tensor, actual: Tensor): boolean {
  if (!shapeFits(actual.shape, expected.shape)) return false;
  const [left, right] = [toValues(expected), toValues(actual)];
  const tolerance = TOLERANCE[expected.dtype];
  if (tolerance === undefined) return left.every((value, index) => value === right[index]);

  const numbers = left as number[];
  const scale = numbers.reduce(
    (max, value) => (Number.isFinite(value) ? Math.max(max, Math.abs(value)) : max),
    0,
  );
  return numbers.every(
    (value, index) =>
      Object.is(value, right[index]) || Math.abs(value - Number(right[index])) <= tolerance * scale,
  );
}
