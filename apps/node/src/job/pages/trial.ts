import { randomUUID } from "node:crypto";
import { checkLimit, invalidArgument, type Limit, messageOf } from "@pollen-ml/core";
import { previewTensor } from "@pollen-ml/job-dashboard";
import type { InferResponse, Model, TensorInfo } from "@pollen-ml/model-runtime";
import { elementCount, fromValues } from "@pollen-ml/tensor-serialization";
import { parseJson, type TensorLike, toTensors } from "@pollen-ml/triton-bridge";
import type { Trial, TrialFields, TrialResponse } from "./api.js";

const MAX_RESPONSES = 64;
const FILLED_LIMIT: Limit = { name: "size of a filled-in input", max: 2 ** 22, unit: "elements" };

/** Runs a model on what was typed into its page. */
export async function tryModel(model: Model, fields: TrialFields, signal: AbortSignal): Promise<Trial> {
  const { name: modelName, inputs: specs, stateful } = model.info;
  const given = specs.filter(({ name, optional }) => !optional || fields[name]?.trim());
  const values = Object.fromEntries(given.map((spec) => [spec.name, readField(spec, fields[spec.name])]));
  const inputs = toTensors(values, { modelName, inputs: specs }, false);
  const sequence = stateful ? { id: randomUUID(), start: true, end: true } : undefined;

  const responses: TrialResponse[] = [];
  const startedAt = performance.now();
  let truncated = false;
  for await (const response of model.stream({ inputs, sequence, signal })) {
    truncated = responses.length === MAX_RESPONSES;
    if (truncated) break;
    responses.push(describe(response));
  }
  return { durationMs: performance.now() - startedAt, responses, truncated };
}

/** Numbers are JSON, with or without the outer brackets. Text is itself, unless it is a JSON list. */
function readField({ name, dtype, shape }: TensorInfo, text = ""): TensorLike {
  if (dtype !== "BYTES" && text.trim() === "") {
    const smallest = shape.map((size) => (size < 0 ? 1 : size));
    checkLimit(`input '${name}'`, elementCount(smallest), FILLED_LIMIT);
    return fromValues(dtype, smallest, Array(elementCount(smallest)).fill(dtype === "BOOL" ? true : 1));
  }
  try {
    if (dtype === "BYTES") return /^\s*\[[\s[]*"/.test(text) ? (parseJson(text) as TensorLike) : text;
    const items = parseJson(`[${text}]`) as TensorLike[];
    return (items.length === 1 ? items[0] : items) as TensorLike;
  } catch (cause) {
    const example = dtype === "BYTES" ? '["one", "two"]' : "[[1, 2], [3, 4]]";
    throw invalidArgument(`input '${name}' is not JSON such as ${example}: ${messageOf(cause)}`, { cause });
  }
}

function describe({ outputs, parameters = {} }: InferResponse): TrialResponse {
  return {
    outputs: Object.entries(outputs).map(([name, tensor]) => previewTensor(name, tensor)),
    parameters: Object.fromEntries(Object.entries(parameters).map(([name, value]) => [name, String(value)])),
  };
}
