import { checkLimit, invalidArgument, type Limit } from "@pollen-ml/core";
import type { Model, ModelInfo, Parameters, ParameterValue, Tensors } from "@pollen-ml/model-runtime";
import { Tensor } from "@pollen-ml/tensor-serialization";
import type { Task } from "./description/describe.js";
import type { TextParameters } from "./model/parameters.js";

// Calls to a text model through the `Model` interface alone, so that it may be local or on another machine.

export interface CallOptions extends Partial<TextParameters> {
  /** A bid for an earlier turn, within the node's budget. */
  readonly dust?: number;
  readonly signal?: AbortSignal;
}

export interface Usage {
  /** The tokens that the model read, over all inputs. */
  readonly tokenCount: number;
  /** For each input, whether it was cut to fit the model. */
  readonly truncated: readonly boolean[];
}

export interface Embeddings extends Usage {
  readonly vectors: readonly Float32Array[];
}

export interface Scores extends Usage {
  readonly labels: readonly string[];
  /** For each input, a number for each label. */
  readonly scores: readonly Float32Array[];
  readonly logits: readonly Float32Array[];
}

/** As much as a model can serve, and a bound on a long query that is repeated for every text. */
const MAX_TEXT: Limit = { name: "MAX_TEXT", max: 256 * 2 ** 20, unit: "bytes of text" };
const utf8 = new TextEncoder();

/** What a model is for, judged by its inputs and outputs. */
export function taskOf({ inputs, outputs }: Pick<ModelInfo, "inputs" | "outputs">): Task | undefined {
  const output = (wanted: string) => outputs.find(({ name }) => name === wanted);
  if (output("text_output") && inputs.some(({ name }) => name === "messages")) return "generation";
  if (!inputs.some(({ name, dtype }) => name === "text" && dtype === "BYTES") || !output("token_count"))
    return undefined;
  if (output("embedding")) return "embedding";
  const scores = output("scores");
  return scores && (scores.shape[1] === 1 ? "reranking" : "classification");
}

/** Embeds texts, or lists of token ids. */
export async function embed(
  model: Pick<Model, "infer">,
  inputs: readonly string[] | readonly (readonly number[])[],
  options: CallOptions = {},
): Promise<Embeddings> {
  const tensors: Tensors = Array.isArray(inputs[0])
    ? { token_ids: column((inputs as number[][]).map((ids) => new Uint8Array(Int32Array.from(ids).buffer))) }
    : { text: textColumn(inputs as string[]) };
  const { outputs } = await call(model, tensors, options);
  return { vectors: rowsOf(outputs.embedding), ...usageOf(outputs) };
}

/** Classifies texts, or pairs of texts. For a reranker, a pair is a query and a passage. */
export async function score(
  model: Pick<Model, "infer">,
  inputs: readonly (string | readonly string[])[],
  options: CallOptions = {},
): Promise<Scores> {
  const rows = inputs.map((input) => (typeof input === "string" ? [input] : input));
  const arity = rows[0]?.length;
  if (rows.some(({ length }) => length !== arity || length < 1 || length > 2)) {
    throw invalidArgument("the inputs must all be single texts, or all be pairs");
  }
  const text = textColumn(rows.map(([first]) => first));
  const tensors: Tensors =
    arity === 2 ? { text, text_pair: textColumn(rows.map(([, second]) => second)) } : { text };
  const { outputs, parameters } = await call(model, tensors, options);
  return {
    labels: JSON.parse(String(parameters?.labels)),
    scores: rowsOf(outputs.scores),
    logits: rowsOf(outputs.logits),
    ...usageOf(outputs),
  };
}

function call(model: Pick<Model, "infer">, inputs: Tensors, { signal, ...settings }: CallOptions) {
  const given = Object.entries<ParameterValue | undefined>(settings).filter(
    ([, value]) => value !== undefined,
  );
  return model.infer({ inputs, parameters: Object.fromEntries(given) as Parameters, signal });
}

function column(elements: Uint8Array[]): Tensor {
  return new Tensor("BYTES", [elements.length, 1], elements);
}

function textColumn(texts: readonly string[]): Tensor {
  const elements: Uint8Array[] = [];
  let bytes = 0;
  for (const [row, text] of texts.entries()) {
    elements.push(row > 0 && text === texts[row - 1] ? elements[row - 1] : utf8.encode(text));
    bytes += elements[row].length;
  }
  checkLimit("the request", bytes, MAX_TEXT);
  return column(elements);
}

function rowsOf({ shape: [rows, width], data }: Tensor): Float32Array[] {
  return Array.from({ length: rows }, (_, row) =>
    (data as Float32Array).subarray(row * width, (row + 1) * width),
  );
}

function usageOf({ token_count, truncated }: Tensors): Usage {
  return {
    tokenCount: (token_count.data as Int32Array).reduce((sum, count) => sum + count, 0),
    truncated: Array.from(truncated.data as Uint8Array, Boolean),
  };
}
