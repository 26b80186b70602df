import type { Tensors } from "@pollen-ml/model-runtime";
import { concatenate } from "@pollen-ml/tensor-serialization";
import type { Engine } from "./engine.js";
import type { Step } from "./messages.js";

/** Too short for a reader to notice, or to keep another session waiting. */
const RUN_AHEAD_MS = 25;

/**
 * Takes a batch's step, and for a moment goes on with the tokens that it chooses, for at most `most` more.
 * For a small model, a trip to the main thread and its sockets after every token would take a fifth of the time.
 */
export async function runAhead(engine: Engine, first: readonly Step[], most: number): Promise<Tensors[]> {
  const deadline = performance.now() + RUN_AHEAD_MS;
  const rounds = [await engine.step(first)];
  for (let taken = 1; taken <= most && performance.now() < deadline; taken++) {
    const steps = first.map((step, index) => ({
      ...step,
      position: step.position + taken,
      input: rounds[taken - 1][index].tokens.data as Int32Array,
    }));
    // Such as a full cache. The steps taken stand, and the callers' next will meet the failure itself.
    const round = await engine.step(steps).catch(() => undefined);
    if (!round) break;
    rounds.push(round);
  }
  if (rounds.length === 1) return rounds[0];
  return rounds[0].map((outputs, index) =>
    Object.fromEntries(
      Object.keys(outputs).map((name) => [name, concatenate(rounds.map((round) => round[index][name]))]),
    ),
  );
}
