import { invalidArgument } from "@pollen-ml/core";
import { ModelConfigGenerator } from "../config/generator.js";
import type { ModelConfigInit } from "../config/model-config.js";
import { BOUND_CONFIG_KEYS, type BoundSpec, type FunctionModel } from "./types.js";

export const FUNCTION_BACKEND = "javascript";

/** Triton's config for a function, with PyTriton's defaults. */
export function configOf(
  modelName: string,
  { inputs, outputs, config = {} }: Omit<FunctionModel, "inferFunc">,
  instances?: number,
): ModelConfigInit {
  const unknown = Object.keys(config).find((key) => !BOUND_CONFIG_KEYS.some((known) => known === key));
  if (unknown) throw invalidArgument(`config has no '${unknown}'; expected one of [${BOUND_CONFIG_KEYS}]`);
  return new ModelConfigGenerator({
    // A caller who reads slowly would hold up the other streams of its batch.
    batcher: config.decoupled ? undefined : {},
    ...config,
    modelName,
    backend: FUNCTION_BACKEND,
    inputs: named("INPUT", inputs),
    outputs: named("OUTPUT", outputs),
    instanceGroup: instances ? { KIND_CPU: instances } : {},
  }).getConfig();
}

function named(role: string, specs: readonly BoundSpec[]) {
  if (!Array.isArray(specs) || specs.length === 0) {
    throw invalidArgument(`${role.toLowerCase()}s must be a list of one or more { name, dtype, shape }`);
  }
  return specs.map((spec: BoundSpec, index) => ({ ...spec, name: spec.name ?? `${role}_${index + 1}` }));
}
