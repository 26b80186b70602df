import { invalidArgument } from "@pollen-ml/core";
import { EnsembleModel, type ModelRegistry } from "@pollen-ml/model-runtime";
import { isComplete } from "../assembly/scheduling.js";
import { publicSignature } from "../assembly/signature.js";
import type { ModelConfig } from "../config/index.js";

/** Loads the steps that are not loaded yet. `onMissing` is told of those that no source has. */
export async function openEnsemble(
  config: ModelConfig,
  version: string,
  registry: ModelRegistry,
  onMissing: (step: string) => void,
): Promise<EnsembleModel> {
  const steps = (config.ensemble_scheduling?.step ?? []).map((step) => ({
    model: step.model_name,
    version: step.model_version > 0 ? String(step.model_version) : "",
    inputs: step.input_map,
    outputs: step.output_map,
  }));
  if (steps.length === 0 || !isComplete(config)) {
    throw invalidArgument("an ensemble needs inputs, outputs and the steps of ensemble_scheduling");
  }
  await registry.loadNeeded(config.name, [...new Set(steps.map(({ model }) => model))]);
  for (const step of steps) {
    if (
      !registry.find(step.model, step.version) &&
      !(registry.loader && (await registry.sourcesOf(step.model)).length)
    )
      onMissing(`'${step.model}'${step.version && ` version ${step.version}`}`);
  }
  const decoupled = config.model_transaction_policy?.decoupled;
  return new EnsembleModel(
    { name: config.name, version, ...publicSignature(config), decoupled, steps },
    registry,
  );
}
