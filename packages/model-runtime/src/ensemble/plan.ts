import { invalidArgument } from "@pollen-ml/core";
import { formatShape } from "@pollen-ml/tensor-serialization";
import type { ModelInfo, TensorInfo } from "../model.js";

export interface EnsembleStep {
  readonly model: string;
  /** The newest when absent or empty. */
  readonly version?: string;
  /** From the names that the step's model uses to those of the ensemble's tensors. */
  readonly inputs: Readonly<Record<string, string>>;
  readonly outputs: Readonly<Record<string, string>>;
}

/** A tensor by its name in a step's model and in the ensemble, and its place among a request's tensors. */
interface Link {
  readonly own: string;
  readonly shared: string;
  readonly slot: number;
}

export interface PlannedStep {
  readonly index: number;
  readonly model: string;
  readonly version: string;
  readonly inputs: readonly Link[];
  readonly outputs: readonly Link[];
  readonly outputNames: readonly string[];
  /** The steps whose outputs it takes. */
  readonly after: readonly PlannedStep[];
}

/**
 * Orders the steps so that each comes after those it needs, and refuses wiring that could never run.
 * The ensemble's inputs have the first slots.
 */
export function planSteps(
  info: Pick<ModelInfo, "inputs" | "outputs">,
  steps: readonly EnsembleStep[],
): PlannedStep[] {
  const sources = new Map<string, EnsembleStep | undefined>(info.inputs.map(({ name }) => [name, undefined]));
  for (const step of steps) {
    if (Object.keys(step.outputs).length === 0) throw invalidArgument(`step '${step.model}' maps no output`);
    for (const tensor of Object.values(step.outputs)) {
      if (sources.has(tensor)) throw invalidArgument(`the ensemble's tensor '${tensor}' has two sources`);
      sources.set(tensor, step);
    }
  }

  const slots = [...sources.keys()];
  const link = (names: EnsembleStep["inputs"]) =>
    Object.entries(names).map(([own, shared]) => ({ own, shared, slot: slots.indexOf(shared) }));
  const planned = new Map<EnsembleStep, PlannedStep>();
  function visit(tensor: string, path: readonly EnsembleStep[]): PlannedStep[] {
    if (!sources.has(tensor))
      throw invalidArgument(`no input or step gives the ensemble's tensor '${tensor}'`);
    const step = sources.get(tensor);
    if (!step) return [];
    if (path.includes(step)) throw invalidArgument(`step '${step.model}' needs its own output '${tensor}'`);
    if (!planned.has(step)) {
      const after = [
        ...new Set(Object.values(step.inputs).flatMap((input) => visit(input, [...path, step]))),
      ];
      planned.set(step, {
        index: planned.size,
        model: step.model,
        version: step.version ?? "",
        inputs: link(step.inputs),
        outputs: link(step.outputs),
        outputNames: Object.keys(step.outputs),
        after,
      });
    }
    return [planned.get(step) as PlannedStep];
  }
  for (const { name } of info.outputs) visit(name, []);
  const unused = steps.find((step) => !planned.has(step));
  if (unused) throw invalidArgument(`no output of the ensemble needs step '${unused.model}'`);
  return [...planned.values()];
}

/** The steps that these outputs need, in order. */
export function stepsFor(plan: readonly PlannedStep[], outputs: readonly string[]): PlannedStep[] {
  const needed = new Set(plan.filter((step) => step.outputs.some(({ shared }) => outputs.includes(shared))));
  for (const step of needed) for (const earlier of step.after) needed.add(earlier);
  return plan.filter((step) => needed.has(step));
}

export function dependsOn(step: PlannedStep, other: PlannedStep): boolean {
  const ancestors = new Set(step.after);
  for (const { after } of ancestors) for (const earlier of after) ancestors.add(earlier);
  return ancestors.has(other);
}

interface Use {
  readonly owner: ModelInfo;
  readonly tensor: TensorInfo;
}

/** Refuses steps that do not fit their models or each other. Steps whose model is not known yet pass. */
export function checkSteps(
  info: ModelInfo,
  plan: readonly PlannedStep[],
  find: (step: PlannedStep) => ModelInfo | undefined,
): void {
  const uses = new Map<string, Use>(
    [...info.inputs, ...info.outputs].map((tensor) => [tensor.name, { owner: info, tensor }]),
  );
  function connect(owner: ModelInfo, role: "inputs" | "outputs", { own, shared }: Link): void {
    const tensor = owner[role].find(({ name }) => name === own);
    if (!tensor) {
      const names = owner[role].map(({ name }) => name);
      throw invalidArgument(`step '${owner.name}' maps '${own}', but its ${role} are [${names}]`);
    }
    const first = uses.get(shared);
    if (!first) uses.set(shared, { owner, tensor });
    else if (!agree(first, { owner, tensor })) {
      throw invalidArgument(
        `the ensemble's tensor '${shared}' is ${show(first)}, but ${show({ owner, tensor })}`,
      );
    }
  }

  let lastDecoupled: PlannedStep | undefined;
  for (const step of plan) {
    const model = find(step);
    if (!model) continue;
    for (const link of step.inputs) connect(model, "inputs", link);
    for (const link of step.outputs) connect(model, "outputs", link);
    const missing = model.inputs.find(
      ({ name, optional }) => !optional && !step.inputs.some(({ own }) => own === name),
    );
    if (missing) throw invalidArgument(`step '${model.name}' does not map its input '${missing.name}'`);
    if (model.maxBatchSize > 0 && model.maxBatchSize < info.maxBatchSize) {
      throw invalidArgument(
        `the ensemble's max_batch_size is ${info.maxBatchSize}, but step '${model.name}' takes only ${model.maxBatchSize}`,
      );
    }
    if (!model.decoupled) continue;
    if (lastDecoupled && !dependsOn(step, lastDecoupled)) {
      throw invalidArgument(
        `the decoupled steps '${lastDecoupled.model}' and '${step.model}' must follow one another`,
      );
    }
    lastDecoupled = step;
  }
}

function agree(a: Use, b: Use): boolean {
  const fit = (x: readonly number[], y: readonly number[]) =>
    x.length === y.length && x.every((size, axis) => size === y[axis] || size === -1 || y[axis] === -1);
  const dims = ({ owner, tensor }: Use) => tensor.shape.slice(owner.maxBatchSize > 0 ? 1 : 0);
  return a.tensor.dtype === b.tensor.dtype && (fit(a.tensor.shape, b.tensor.shape) || fit(dims(a), dims(b)));
}

function show({ owner, tensor }: Use): string {
  return `${tensor.dtype} ${formatShape(tensor.shape)} in '${owner.name}'`;
}
