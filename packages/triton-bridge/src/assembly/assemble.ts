import { createHash } from "node:crypto";
import { invalidArgument } from "@pollen-ml/core";
import {
  type BaseModel,
  type Model,
  type OpenedRunner,
  ResponseCache,
  type ResponseStore,
  SequenceModel,
  type SequenceOptions,
  StreamingModel,
} from "@pollen-ml/model-runtime";
import { toRaw } from "@pollen-ml/tensor-serialization";
import type { ModelConfig } from "../config/index.js";
import { decodeText } from "../config/text.js";
import { withReshaping } from "./reshape.js";
import { schedulerOptions } from "./scheduling.js";
import { sequenceOptions } from "./sequences.js";
import { declarations } from "./served-config.js";
import { servedSignature } from "./signature.js";
import { readStored } from "./stored-data.js";
import { warmUp } from "./warm-up.js";

export interface Surroundings {
  /** The model's folder, for the files that its config names. */
  readonly folder?: string;
  readonly responses: ResponseStore;
}

export interface Engine extends OpenedRunner {
  /** Its instances, where each may keep state of its own. */
  readonly statefulInstances?: number;
}

/** Puts what a config asks for around a runner of any kind. The runner is stopped if that fails. */
export async function assembleModel(
  config: ModelConfig,
  engine: Engine,
  surroundings: Surroundings,
): Promise<Model> {
  const { folder } = surroundings;
  const { sequence_batching, model_transaction_policy } = config;
  try {
    const decoupled = model_transaction_policy?.decoupled || undefined;
    const info = { ...engine.info, ...servedSignature(config, engine.info), decoupled };
    const runner = withReshaping(engine.runner, config);
    const sequences =
      sequence_batching && (await sequenceOptions(config, sequence_batching, engine.info.inputs, folder));
    const scheduler = { ...schedulerOptions(config), fingerprint: fingerprintOf(config, engine, sequences) };
    await warmUp(runner, config, sequences, folder);
    const model = sequences
      ? new SequenceModel(info, runner, scheduler, { ...sequences, instances: engine.statefulInstances })
      : new StreamingModel(info, runner, scheduler);
    return await declare(model, config, surroundings);
  } catch (error) {
    await engine.runner.stop();
    throw error;
  }
}

/** Gives a model its cache and its labels, and records the config to report for it. */
export async function declare(
  model: BaseModel,
  config: ModelConfig,
  { folder, responses }: Surroundings,
): Promise<Model> {
  if (config.response_cache?.enable) {
    if (model.info.decoupled || model.info.stateful) {
      throw invalidArgument("response_cache cannot be used with a decoupled model or with sequences");
    }
    model.cache = new ResponseCache(responses);
  }
  const labels = new Map<string, readonly string[]>();
  for (const { name, label_filename } of config.output) {
    if (!label_filename) continue;
    const text = decodeText(await readStored(folder, "", label_filename), label_filename);
    labels.set(
      name,
      text.split(/\r\n?|\n/).map((label) => label.trimEnd()),
    );
  }
  declarations.set(model, { config, labels });
  return model;
}

/** Two copies of one file are replicas only if their configs do the same to its tensors. */
function fingerprintOf(
  config: ModelConfig,
  { fingerprint }: Engine,
  options?: SequenceOptions,
): Engine["fingerprint"] {
  const { input, output, sequence_batching: sequences, batch_input, batch_output } = config;
  const reshapes = [...input, ...output].flatMap(({ name, reshape }) => (reshape ? [name, reshape] : []));
  const changes = [
    ...reshapes,
    ...(sequences?.control_input ?? []),
    ...(sequences?.state ?? []),
    ...batch_input,
    ...batch_output,
  ];
  if (!fingerprint || changes.length === 0) return fingerprint;
  return async () =>
    createHash("sha256")
      .update(JSON.stringify([await fingerprint(), changes]))
      .update(Buffer.concat(options?.states?.map(({ initial }) => toRaw(initial)) ?? []))
      .digest("hex");
}
