import { PollenError } from "@pollen-ml/core";
import { z } from "zod";
import { type ModelFiles, readJson, readOptionalJson } from "../files/model-files.js";
import { hasTokenizer } from "../files/tokenizer.js";
import {
  listModules,
  type PoolingMode,
  readSentenceModules,
  type SentenceModules,
} from "./sentence-modules.js";

export const TASKS = ["embedding", "reranking", "classification", "generation"] as const;
export type Task = (typeof TASKS)[number];

interface CommonDescription {
  /** The most tokens in an input, special tokens included. */
  readonly maxLength: number;
  /** Whether to lower the case of text before the tokenizer sees it. */
  readonly lowercase: boolean;
  readonly prompts: ReadonlyMap<string, string>;
  readonly defaultPromptName?: string;
  /** Guesses that the operator should hear of. */
  readonly notices: readonly string[];
}

export interface EmbeddingDescription extends CommonDescription, SentenceModules {
  readonly task: "embedding";
  /** Where the model's files shorten its vectors. */
  readonly dimensions?: number;
}

export interface ScoringDescription extends CommonDescription {
  readonly task: "reranking" | "classification";
  readonly labels: readonly string[];
  readonly scoring: "sigmoid" | "softmax" | "none";
}

export type TextModelDescription = EmbeddingDescription | ScoringDescription;

const length = z.number().positive().nullish();
const Config = z.looseObject({
  model_type: z.string().optional(),
  architectures: z.array(z.string()).nullish(),
  id2label: z.record(z.string(), z.coerce.string()).nullish(),
  num_labels: z.int().positive().nullish(),
  problem_type: z.string().nullish(),
  max_position_embeddings: z.number().nullish(),
  pad_token_id: z.int().nullish(),
});
export type ModelConfig = z.infer<typeof Config>;

const TokenizerLength = z.object({ model_max_length: length });
const TransformerConfig = z.object({ max_seq_length: length, do_lower_case: z.boolean().nullish() });
const SentenceConfig = z.object({
  prompts: z.record(z.string(), z.string().nullable()).nullish(),
  default_prompt_name: z.string().nullish(),
  truncate_dim: z.int().positive().nullish(),
});

const COUNTS_FROM_PADDING = new Set<unknown>(["roberta", "xlm-roberta", "camembert", "mpnet"]);
const DEFAULT_MAX_LENGTH = 512;
/** transformers writes 1e30 for a length that it does not know. */
const MAX_CREDIBLE_LENGTH = 1e7;

export function readModelConfig(files: ModelFiles): Promise<ModelConfig> {
  return readJson(files, "config.json", Config);
}

function labelsOf(config: ModelConfig): string[] {
  const length = config.id2label ? Object.keys(config.id2label).length : (config.num_labels ?? 2);
  return Array.from({ length }, (_, id) => config.id2label?.[id] ?? `LABEL_${id}`);
}

function taskOf(files: ModelFiles, config: ModelConfig): TextModelDescription["task"] | undefined {
  const architecture = config.architectures?.[0] ?? "Model";
  if (architecture.endsWith("ForSequenceClassification"))
    return labelsOf(config).length === 1 ? "reranking" : "classification";
  const isBareEncoder =
    /(?<!Head|LM)Model$|ForMaskedLM$|ForPreTraining$/.test(architecture) &&
    !config.is_encoder_decoder &&
    !config.vision_config;
  return isBareEncoder || files.has("modules.json") ? "embedding" : undefined;
}

/** What a model is for, or `undefined` where its files are not those of a text model that can be served. */
export async function detectTask(files: ModelFiles): Promise<Task | undefined> {
  if (!hasTokenizer(files) || !files.has("config.json")) return undefined;
  const config = await readModelConfig(files);
  const writes = /(ForCausalLM|LMHeadModel)$/.test(config.architectures?.[0] ?? "");
  return taskOf(files, config) ?? (writes ? "generation" : undefined);
}

/** Works out how to use a model from its own files. */
export async function describeModel(
  files: ModelFiles,
  config: ModelConfig,
  pooling?: PoolingMode,
): Promise<TextModelDescription> {
  const task = taskOf(files, config);
  if (!task) {
    throw new PollenError(
      "UNSUPPORTED",
      `${files.reference} is a ${config.architectures?.[0]}, not a model for embedding, reranking or classification`,
    );
  }
  const [tokenizer, transformer, sentence] = await Promise.all([
    readOptionalJson(files, "tokenizer_config.json", TokenizerLength),
    readOptionalJson(files, "sentence_bert_config.json", TransformerConfig),
    readOptionalJson(files, "config_sentence_transformers.json", SentenceConfig),
  ]);
  const common = {
    maxLength: maxLengthOf(config, transformer?.max_seq_length ?? tokenizer?.model_max_length),
    lowercase: transformer?.do_lower_case ?? false,
    prompts: new Map(Object.entries(sentence?.prompts ?? {}).map(([name, prompt]) => [name, prompt ?? ""])),
    defaultPromptName: sentence?.default_prompt_name ?? undefined,
  };
  if (task !== "embedding") {
    await listModules(files, /^Transformer$/);
    return { ...common, task, labels: labelsOf(config), scoring: scoringOf(config, task), notices: [] };
  }

  const modules = await readSentenceModules(files);
  const stated = pooling ? [pooling] : modules.pooling;
  return {
    ...common,
    ...modules,
    task,
    pooling: stated.length > 0 ? stated : ["mean"],
    dimensions: sentence?.truncate_dim ?? undefined,
    notices:
      stated.length > 0
        ? []
        : [`${files.reference} has no pooling settings, so its tokens are pooled by mean`],
  };
}

function maxLengthOf(config: ModelConfig, stated: number | null | undefined): number {
  const reserved = COUNTS_FROM_PADDING.has(config.model_type) ? (config.pad_token_id ?? 1) + 1 : 0;
  const limits = [stated ?? 0, (config.max_position_embeddings ?? 0) - reserved].filter(
    (limit) => limit > 0 && limit < MAX_CREDIBLE_LENGTH,
  );
  return limits.length > 0 ? Math.min(...limits) : DEFAULT_MAX_LENGTH;
}

function scoringOf(config: ModelConfig, task: Task): ScoringDescription["scoring"] {
  if (task === "reranking" || config.problem_type === "multi_label_classification") return "sigmoid";
  return config.problem_type === "regression" ? "none" : "softmax";
}
