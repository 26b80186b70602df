import { posix } from "node:path";
import { PollenError } from "@pollen-ml/core";
import { z } from "zod";
import { Checkpoint } from "../files/checkpoint.js";
import { type ModelFiles, readJson, readOptionalJson } from "../files/model-files.js";

/** The flags that older files use, in the order in which several modes are joined. */
const MODE_FLAGS = {
  cls: "pooling_mode_cls_token",
  max: "pooling_mode_max_tokens",
  mean: "pooling_mode_mean_tokens",
  mean_sqrt_len_tokens: "pooling_mode_mean_sqrt_len_tokens",
  weightedmean: "pooling_mode_weightedmean_tokens",
  lasttoken: "pooling_mode_lasttoken",
} as const;

export type PoolingMode = keyof typeof MODE_FLAGS;
const POOLING_MODES = Object.keys(MODE_FLAGS) as PoolingMode[];

export interface DenseLayer {
  /** [outputs, inputs] */
  readonly weight: Float32Array;
  readonly bias: Float32Array;
  readonly tanh: boolean;
}

/** How token vectors become one vector for the text. */
export interface SentenceModules {
  readonly pooling: readonly PoolingMode[];
  /** Whether the prompt's tokens count in the pooling. */
  readonly includePrompt: boolean;
  readonly dense: readonly DenseLayer[];
  readonly normalize: boolean;
}

const Modules = z.array(z.object({ path: z.string(), type: z.string() }));
const Mode = z.enum(POOLING_MODES);
const PoolingConfig = z.looseObject({
  pooling_mode: z.union([Mode, z.array(Mode)]).nullish(),
  include_prompt: z.boolean().default(true),
});
const TANH = "torch.nn.modules.activation.Tanh";
const DenseConfig = z.object({
  in_features: z.int().positive(),
  out_features: z.int().positive(),
  bias: z.boolean().default(true),
  activation_function: z.enum([TANH, "torch.nn.modules.linear.Identity"]).default(TANH),
  use_residual: z.literal(false).optional(),
  module_input_name: z.literal("sentence_embedding").optional(),
});

const DEFAULT_POOLING_FOLDER = "1_Pooling";

/** The modules of a sentence-transformers model. Refuses a list that is not like `expected`. */
export async function listModules(
  files: ModelFiles,
  expected: RegExp,
): Promise<{ path: string; kind: string }[]> {
  const listed = await readOptionalJson(files, "modules.json", Modules);
  const modules = (listed ?? []).map(({ path, type }) => ({
    path,
    kind: type.slice(type.lastIndexOf(".") + 1),
  }));
  const kinds = modules.map(({ kind }) => kind).join(", ");
  if (listed && !expected.test(kinds)) {
    throw new PollenError(
      "UNSUPPORTED",
      `modules.json of ${files.reference} lists [${kinds}], which cannot be served`,
    );
  }
  return modules;
}

/** `pooling` is empty where the model has no pooling file. */
export async function readSentenceModules(files: ModelFiles): Promise<SentenceModules> {
  const modules = await listModules(files, /^Transformer(, Pooling)?(, Dense)*(, Normalize)?$/);
  const folder = modules.find(({ kind }) => kind === "Pooling")?.path ?? DEFAULT_POOLING_FOLDER;
  const config = await readOptionalJson(files, posix.join(folder, "config.json"), PoolingConfig);
  const dense = modules.filter(({ kind }) => kind === "Dense").map(({ path }) => readDense(files, path));
  return {
    pooling: config
      ? [config.pooling_mode ?? POOLING_MODES.filter((mode) => config[MODE_FLAGS[mode]])].flat()
      : [],
    includePrompt: config?.include_prompt ?? true,
    dense: await Promise.all(dense),
    normalize: modules.at(-1)?.kind === "Normalize",
  };
}

async function readDense(files: ModelFiles, folder: string): Promise<DenseLayer> {
  const config = await readJson(files, posix.join(folder, "config.json"), DenseConfig);
  const checkpoint = await Checkpoint.open(files, { folder });
  const outputs = config.out_features;
  return {
    weight: (await checkpoint.read("linear.weight", [outputs, config.in_features])).data,
    bias: config.bias ? (await checkpoint.read("linear.bias", [outputs])).data : new Float32Array(outputs),
    tanh: config.activation_function === TANH,
  };
}
