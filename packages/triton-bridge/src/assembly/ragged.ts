import { invalidArgument } from "@pollen-ml/core";
import { type BatchRunner, mergeRows, splitRows, type Tensors } from "@pollen-ml/model-runtime";
import { type DType, fromValues, split, type Tensor } from "@pollen-ml/tensor-serialization";
import { type BatchInputConfig, dtypeOf, type ModelConfig } from "../config/index.js";
import { mapValues } from "../config/map-values.js";
import { rowsOf } from "../functions/results.js";
import { adaptRunner } from "./adapt-runner.js";
import type { Signature } from "./signature.js";

export function raggedInputs({ input, max_batch_size }: ModelConfig): string[] {
  return input
    .filter(({ allow_ragged_batch }) => allow_ragged_batch && max_batch_size > 0)
    .map(({ name }) => name);
}

export function joinsRagged(config: ModelConfig): boolean {
  return raggedInputs(config).length + config.batch_input.length + config.batch_output.length > 0;
}

/** What a graph has behind `withRaggedBatches`, which hands it each batch as one request. */
export function raggedSignature(config: ModelConfig, { inputs, outputs }: Signature): Signature {
  const flat = [...raggedInputs(config), ...config.batch_output.flatMap(({ target_name }) => target_name)];
  const flatten = (tensors: Signature["inputs"]) =>
    tensors.map((tensor) => (flat.includes(tensor.name) ? { ...tensor, shape: [-1] } : tensor));
  return { maxBatchSize: 0, inputs: flatten(inputs), outputs: flatten(outputs) };
}

const flat = (tensor: Tensor) => tensor.reshape([tensor.data.length]);

/** Joins ragged inputs end to end, adds the `batch_input`s that say where each begins, and splits the outputs. */
export function withRaggedBatches(runner: BatchRunner, config: ModelConfig): BatchRunner {
  const ragged = raggedInputs(config);
  const sourceOf = ({ source_input }: { source_input: readonly string[] }): string => {
    const isSource = config.input.some(({ name, optional }) => name === source_input[0] && !optional);
    if (isSource && source_input.length === 1) return source_input[0];
    throw invalidArgument(`source_input must name one required input, got [${source_input}]`);
  };
  const added = config.batch_input.flatMap((entry) =>
    entry.target_name.map((name) => ({
      name,
      kind: entry.kind,
      source: sourceOf(entry),
      dtype: dtypeOf(entry.data_type, `batch_input '${name}'`),
    })),
  );
  const scattered = config.batch_output.flatMap((entry) =>
    entry.target_name.map((name) => ({ name, source: sourceOf(entry) })),
  );

  return adaptRunner(runner, {
    preferredBatchCost: undefined,
    async run(requests, crowded) {
      const parts = requests.map(({ inputs }) => inputs);
      const column = (name: string) => parts.map((part) => part[name]);
      const inputs = {
        ...mergeRows(
          parts.map((part) =>
            mapValues(part, (tensor, name) => (ragged.includes(name) ? flat(tensor) : tensor)),
          ),
        ),
      };
      for (const { name, kind, source, dtype } of added)
        inputs[name] = batchInput(kind, dtype, column(source));

      const [outcome] = await runner.run([{ inputs }], crowded);
      if (outcome instanceof Error) throw outcome;
      const byRow = Object.fromEntries(
        Object.entries(outcome.outputs).filter(([name]) => !scattered.some((output) => output.name === name)),
      );
      const answers = (requests.length > 1 ? splitRows(byRow, parts.map(rowsOf)) : [byRow]) as Record<
        string,
        Tensor
      >[];
      for (const { name, source } of scattered) {
        const sources = column(source);
        const pieces = split(
          flat(outcome.outputs[name]),
          sources.map(({ data }) => data.length),
        );
        for (const [index, piece] of pieces.entries())
          answers[index][name] = piece.reshape(sources[index].shape);
      }
      return answers.map((outputs: Tensors) => ({ outputs }));
    },
  });
}

function batchInput(kind: BatchInputConfig["kind"], dtype: DType, sources: readonly Tensor[]): Tensor {
  const list = (values: readonly number[]) => fromValues(dtype, [values.length], values);
  const counts = sources.map(({ data }) => data.length);
  let total = 0;
  const totals = counts.map((count) => {
    total += count;
    return total;
  });
  const itemShapes = () => sources.flatMap(({ shape: [rows, ...dims] }) => Array<number[]>(rows).fill(dims));
  switch (kind) {
    case "BATCH_ELEMENT_COUNT":
      return list(counts);
    case "BATCH_ACCUMULATED_ELEMENT_COUNT":
      return list(totals);
    case "BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO":
      return list([0, ...totals]);
    case "BATCH_MAX_ELEMENT_COUNT_AS_SHAPE":
      return list(Array(Math.max(...counts)).fill(0));
    case "BATCH_ITEM_SHAPE": {
      const shapes = itemShapes();
      return list(shapes.flat()).reshape([shapes.length, shapes[0].length]);
    }
    case "BATCH_ITEM_SHAPE_FLATTEN":
      return list(itemShapes().flat());
  }
}
