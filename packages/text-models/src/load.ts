import type { HubOptions } from "@pollen-ml/hub";
import {
  deferOnnxModel,
  type Model,
  type SchedulerOptions,
  SessionGroup,
  type SessionGroupOptions,
} from "@pollen-ml/model-runtime";
import { describeModel, readModelConfig } from "./description/describe.js";
import type { PoolingMode } from "./description/sentence-modules.js";
import type { Precision } from "./encoder/layers.js";
import type { GraphCacheOptions } from "./files/graph-cache.js";
import { findGraph } from "./files/graph-source.js";
import { type ModelFiles, openModelFiles } from "./files/model-files.js";
import { loadTokenizer } from "./files/tokenizer.js";
import type { BatchPolicy } from "./model/batch-plan.js";
import { embeddingHead } from "./model/embedding-head.js";
import { scoringHead } from "./model/scoring-head.js";
import { SequenceEncoder } from "./model/sequences.js";
import { TextModel } from "./model/text-model.js";

export interface TextModelOptions extends SessionGroupOptions, HubOptions, GraphCacheOptions {
  /** The last part of the hub id, or the folder's name, by default. */
  readonly name?: string;
  /** fp32 by default. */
  readonly precision?: Precision;
  /** Overrides the model's own pooling. */
  readonly pooling?: PoolingMode;
  readonly batching?: Partial<BatchPolicy>;
  /** Priority levels and queue policies. */
  readonly scheduler?: SchedulerOptions;
}

export const TENSOR_SUFFIX = "-tensors";

/** Larger batches gain nothing on a CPU, and make a newcomer wait longer. These two take about as long. */
const CPU_BATCH_TOKENS: Readonly<Record<Precision, number>> = { fp32: 256, int8: 512 };
const GPU_BATCH_TOKENS = 16_384;
/** A built graph pads only its attention. In any other, this ratio keeps padding under 4% of the tokens. */
const BUILT_LENGTH_RATIO = 2;
const PADDED_LENGTH_RATIO = 1.18;

/** Loads a hub id or a folder as a model that takes text. */
export async function loadTextModel(
  source: string | ModelFiles,
  options: TextModelOptions = {},
): Promise<TextModel> {
  return (await loadTextModels(source, options))[0];
}

/** The same, with the graph itself as a second model, `NAME-tensors`, which loads when it is first called. */
export async function loadTextModels(
  source: string | ModelFiles,
  options: TextModelOptions = {},
): Promise<[TextModel, Model]> {
  const files = typeof source === "string" ? await openModelFiles(source, options) : source;
  const { name = files.name, precision = "fp32", device = "cpu", pool, instances, threads } = options;
  const config = await readModelConfig(files);
  const description = await describeModel(files, config, options.pooling);
  const labelCount = description.task === "embedding" ? undefined : description.labels.length;
  const graph = await findGraph(files, config, { precision, labelCount }, options);

  // The graph loads on its own thread while the tokenizer does here.
  const opening = SessionGroup.open(graph.path, options);
  const tokenizing = loadTokenizer(files);
  await Promise.allSettled([opening, tokenizing]);
  const sessions = await opening;
  try {
    options.signal?.throwIfAborted();
    const { outputs } = sessions.signature;
    const model = new TextModel({
      name,
      description,
      graphPath: graph.path,
      sessions,
      encoder: new SequenceEncoder(await tokenizing, description),
      head:
        description.task === "embedding"
          ? embeddingHead(description, outputs, Number(config.hidden_size))
          : scoringHead(description, outputs),
      batching: {
        maxTokens: device === "cpu" ? CPU_BATCH_TOKENS[precision] : GPU_BATCH_TOKENS,
        lengthRatio: graph.built ? BUILT_LENGTH_RATIO : PADDED_LENGTH_RATIO,
        ...options.batching,
      },
      scheduler: options.scheduler,
    });
    return [
      model,
      deferOnnxModel(graph.path, sessions.signature, {
        name: name + TENSOR_SUFFIX,
        device,
        pool,
        instances,
        threads,
      }),
    ];
  } catch (error) {
    await sessions.close();
    throw error;
  }
}
