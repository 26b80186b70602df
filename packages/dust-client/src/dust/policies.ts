import { byteLength, type InferRequest } from "@pollen-ml/model-runtime";
import { ARRAY_TYPES, elementCount } from "@pollen-ml/tensor-serialization";
import { type ExpertRequest, fromTorchDtype } from "@pollen-ml/tensor-serialization/hivemind";
import { askedIn, parseBid } from "./bids.js";
import { Budget, requireAmount } from "./budget.js";

/** An `ExpertRequest` comes from a hivemind stub, and for a stream it is the first part. */
export type PricedRequest = ExpertRequest | InferRequest;

export interface Outcome {
  /** What `getPoints` answered. */
  readonly points: number;
  readonly charged: number;
  /** Absent if the call failed. */
  readonly latencyMs?: number;
}

/** Decides what to bid for each request. */
export interface SpendingPolicy {
  getPoints(request: PricedRequest, methodName: string): number;
  /** Called once for each `getPoints`, when its call has ended. */
  settle?(outcome: Outcome): void;
}

export const noSpending: SpendingPolicy = { getPoints: () => 0 };

export function fixedSpending(points: number): SpendingPolicy {
  requireAmount("a fixed bid", points);
  return { getPoints: () => points };
}

/** Bids in proportion to the request's tensors, uncompressed, so that large and small requests rank alike. */
export function spendingBySize(pointsPerMegabyte: number): SpendingPolicy {
  requireAmount("a price per megabyte", pointsPerMegabyte);
  return { getPoints: (request) => (pointsPerMegabyte * sizeOf(request)) / 1e6 };
}

export interface LatencyTarget {
  /** What 95% of the calls should take at most. */
  readonly targetMs: number;
  readonly budgetPerMinute: number;
  /** The most for one call. A tenth of the budget by default. */
  readonly maxPoints?: number;
}

const LEAST_BID = 0.001;
/** One rise undoes twenty falls, so the bid settles where one call in twenty is late. */
const RISE = 1.5;
const FALL = RISE ** (-1 / 20);

/** Bids nothing while calls are quick enough, and otherwise the least that makes them so. */
export function latencyTargetSpending(target: LatencyTarget): SpendingPolicy {
  const { targetMs, budgetPerMinute, maxPoints = budgetPerMinute / 10 } = target;
  requireAmount("targetMs", targetMs);
  const budget = new Budget(budgetPerMinute);
  requireAmount("maxPoints", maxPoints);
  let bid = 0;
  return {
    getPoints: () => budget.take(bid),
    settle({ points, charged, latencyMs }) {
      budget.giveBack(points - charged);
      if (latencyMs === undefined) return;
      if (latencyMs <= targetMs) bid = bid * FALL < LEAST_BID ? 0 : bid * FALL;
      // From the late call's own bid, so that calls which were late together raise it once.
      else bid = Math.min(maxPoints, Math.max(bid, points * RISE, LEAST_BID));
    },
  };
}

/** Bids what each request asks for in its `dust` (or `__dust`) parameter, for as long as the budget lasts. */
export function parameterSpending(budget: Budget): SpendingPolicy {
  return {
    getPoints(request) {
      const asked = askedIn((request as InferRequest).parameters);
      return asked === undefined ? 0 : budget.take(parseBid(asked));
    },
    settle: ({ points, charged }) => budget.giveBack(points - charged),
  };
}

function sizeOf(request: PricedRequest): number {
  if (!("tensors" in request)) return byteLength(request.inputs);
  return request.tensors.reduce(
    (bytes, { size, dtype }) =>
      bytes + elementCount(size) * ARRAY_TYPES[fromTorchDtype(dtype)].BYTES_PER_ELEMENT,
    0,
  );
}
