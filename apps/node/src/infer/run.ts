import { invalidArgument, PollenError } from "@pollen-ml/core";
import type { Parameters, ParameterValue, Tensors } from "@pollen-ml/model-runtime";
import { Tensor } from "@pollen-ml/tensor-serialization";
import { ModelClient, parseJson, type TensorLike } from "@pollen-ml/triton-bridge";
import { findNode } from "../cli/running-node.js";
import type { InferOptions } from "../commands/infer.js";
import { readInputs } from "./read-inputs.js";
import { formatKServe, formatNested, saveOutputs } from "./write-outputs.js";

export async function infer(model: string, args: readonly string[], options: InferOptions): Promise<void> {
  const { url, headers } = findNode(options);
  const timeoutMs = options.timeout * 1000;
  const client = new ModelClient(url, model, {
    modelVersion: options.modelVersion,
    headers,
    initTimeoutMs: timeoutMs,
    inferenceTimeoutMs: timeoutMs,
  });
  const outputs = await runModel(client, args, options).finally(() => client.close());
  if (options.outDir === undefined) {
    console.log(options.json ? formatKServe(model, outputs) : formatNested(outputs));
    return;
  }
  const paths = await saveOutputs(outputs, options.outDir);
  console.log(options.json ? JSON.stringify(paths) : Object.values(paths).join("\n"));
}

async function runModel(
  client: ModelClient,
  args: readonly string[],
  options: InferOptions,
): Promise<Tensors> {
  const { modelName, modelVersion, url } = client;
  if (!(await client.isModelReady())) {
    const version = modelVersion && ` version ${modelVersion}`;
    throw new PollenError(
      "NOT_FOUND",
      `${url} is not serving model '${modelName}'${version}; see pollen status`,
    );
  }
  const config = await client.modelConfig();
  const inputs = await readInputs(args.length > 0 || process.stdin.isTTY ? args : ["-"], config.inputs);
  const isBatch =
    config.batching && config.inputs.some(({ name, shape }) => rankOf(inputs[name]) > shape.length);
  const request = { outputs: options.output, parameters: parseParameters(options.parameter ?? []) };
  return isBatch ? client.inferBatch(inputs, request) : client.inferSample(inputs, request);
}

function rankOf(value: TensorLike | undefined): number {
  if (value instanceof Tensor) return value.shape.length;
  let rank = 0;
  for (let item: unknown = value; Array.isArray(item); item = item[0]) rank++;
  return rank;
}

function parseParameters(settings: readonly string[]): Parameters {
  return Object.fromEntries(
    settings.map((setting) => {
      const [, name, value] = setting.match(/^([^=]+)=(.*)$/s) ?? [];
      if (!name) throw invalidArgument(`--parameter: expected name=value, got '${setting}'`);
      return [name, parseParameter(value)];
    }),
  );
}

/** A JSON number, boolean or quoted string is read as that, and anything else as text. */
function parseParameter(text: string): ParameterValue {
  try {
    const value = parseJson(text);
    return typeof value === "object" ? text : (value as ParameterValue);
  } catch {
    return text;
  }
}
