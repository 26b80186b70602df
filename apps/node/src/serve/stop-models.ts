import type { ModelRegistry } from "@pollen-ml/model-runtime";

const MAX_STOP_MS = 15_000;
/** For the steps of the stop that follow. */
const EXIT_DELAY_MS = 1000;

/** Call when no caller is left. A model that never answers would otherwise keep the process alive for ever. */
export async function stopModels(registry: ModelRegistry): Promise<void> {
  await registry.stop({ timeoutMs: MAX_STOP_MS }).catch((error) => {
    setTimeout(() => process.exit(1), EXIT_DELAY_MS).unref();
    throw error;
  });
}
