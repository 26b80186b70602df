import { parseBid } from "./bids.js";
import type { PricedRequest, SpendingPolicy } from "./policies.js";

/** A policy's bid for one call. */
export interface Stake {
  readonly points: number;
  /** Call once, with what the peer says that it charged, or with nothing if the call failed. */
  settle(charged: number | undefined): void;
}

export function stake(policy: SpendingPolicy, request: PricedRequest, methodName: string): Stake {
  const points = parseBid(policy.getPoints(request, methodName));
  const startedAt = performance.now();
  return {
    points,
    settle: (charged) =>
      policy.settle?.({
        points,
        // A peer that claims more than was bid must not drain the budget.
        charged: Math.min(points, Math.max(0, charged ?? 0)),
        latencyMs: charged === undefined ? undefined : performance.now() - startedAt,
      }),
  };
}
