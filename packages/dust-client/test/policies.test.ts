import { Tensor } from "@pollen-ml/tensor-serialization";
import { Compression, serializeTensor } from "@pollen-ml/tensor-serialization/hivemind";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import {
  Budget,
  fixedSpending,
  latencyTargetSpending,
  noSpending,
  parameterSpending,
  spendingBySize,
} from "../src/index.js";

const x = new Tensor("FP32", [1000, 500], new Float32Array(500_000));
const request = { inputs: { x } };

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

test("none, fixed and by size", () => {
  const compressed = { tensors: [serializeTensor(x, { compression: Compression.FLOAT16 })] };
  expect(noSpending.getPoints(request)).toBe(0);
  expect(fixedSpending(3).getPoints(request)).toBe(3);
  expect([request, compressed].map(spendingBySize(5).getPoints)).toEqual([10, 10]);
  for (const bad of [-1, Number.NaN, Infinity]) expect(() => fixedSpending(bad)).toThrow("finite number");
});

/** One call every 100 ms, which is quick if it outbids `price`. */
function trade(policy, price, calls) {
  let [late, spent] = [0, 0];
  for (let call = 0; call < calls; call++) {
    const points = policy.getPoints(request);
    policy.settle({ points, charged: points, latencyMs: points >= price ? 10 : 500 });
    late += points < price;
    spent += points;
    vi.advanceTimersByTime(100);
  }
  return { late, spent };
}

test("a latency target is held at about the going price, and nothing is bid without need", () => {
  const policy = latencyTargetSpending({ targetMs: 50, budgetPerMinute: 6000 });
  expect(trade(policy, 0, 100).spent).toBe(0);
  trade(policy, 2, 100);
  const { late, spent } = trade(policy, 2, 1000);
  expect(late).toBeLessThanOrEqual(50);
  expect(spent).toBeLessThan(1000 * 2 * 1.5);
  trade(policy, 0, 1000);
  expect(policy.getPoints(request)).toBe(0);
});

test("a target out of reach never spends past the budget", () => {
  const { spent } = trade(latencyTargetSpending({ targetMs: 50, budgetPerMinute: 60 }), 1000, 1200);
  expect(spent).toBeGreaterThan(120);
  expect(spent).toBeLessThanOrEqual(3 * 60);
});

test("a request's parameter bids within a budget, which refills and takes back what was not charged", () => {
  const policy = parameterSpending(new Budget(60));
  const bid = (dust) => policy.getPoints({ ...request, parameters: { dust } });
  expect([bid(undefined), bid(-1), bid(50n), bid(50), bid(1)]).toEqual([0, 0, 50, 10, 0]);
  policy.settle({ points: 50, charged: 45 });
  vi.advanceTimersByTime(2000);
  expect(bid(50)).toBe(7);
  expect(() => bid("5")).toThrow("must be a number");
});
