import type { BatchRunner } from "@pollen-ml/model-runtime";

/** `runner` with some of its methods replaced. */
export function adaptRunner(runner: BatchRunner, changes: Partial<BatchRunner>): BatchRunner {
  return {
    get freeSlots() {
      return runner.freeSlots;
    },
    set onSlotFreed(listener: () => void) {
      runner.onSlotFreed = listener;
    },
    preferredBatchCost: runner.preferredBatchCost?.bind(runner),
    run: runner.run.bind(runner),
    stop: runner.stop.bind(runner),
    ...changes,
  };
}
