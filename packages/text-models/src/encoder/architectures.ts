import { validate } from "@pollen-ml/core";
import { z } from "zod";
import { ACTIVATIONS, type Activation } from "./layers.js";

/** The weights of one transformer layer, relative to the layer. */
interface LayerNames {
  readonly query: string;
  readonly key: string;
  readonly value: string;
  readonly attentionOutput: string;
  readonly attentionNorm: string;
  readonly expand: string;
  readonly contract: string;
  readonly outputNorm: string;
}

/** How a member of the BERT family names its weights, and the few ways in which it differs. */
interface Architecture {
  /** What precedes the encoder's weights in a checkpoint that has a head. */
  readonly prefix: string;
  readonly layers: string;
  readonly layer: LayerNames;
  /** RoBERTa counts positions from just after the padding id. */
  readonly positionsFollowPadding: boolean;
  /** The weight that biases attention by the distance between tokens, in every layer. */
  readonly distanceBias?: string;
  readonly head: { readonly dense: string; readonly activation: Activation; readonly output: string };
}

const BERT: Architecture = {
  prefix: "bert.",
  layers: "encoder.layer",
  layer: {
    query: "attention.self.query",
    key: "attention.self.key",
    value: "attention.self.value",
    attentionOutput: "attention.output.dense",
    attentionNorm: "attention.output.LayerNorm",
    expand: "intermediate.dense",
    contract: "output.dense",
    outputNorm: "output.LayerNorm",
  },
  positionsFollowPadding: false,
  head: { dense: "bert.pooler.dense", activation: "tanh", output: "classifier" },
};

const ROBERTA: Architecture = {
  ...BERT,
  prefix: "roberta.",
  positionsFollowPadding: true,
  head: { dense: "classifier.dense", activation: "tanh", output: "classifier.out_proj" },
};

const DISTILBERT: Architecture = {
  prefix: "distilbert.",
  layers: "transformer.layer",
  layer: {
    query: "attention.q_lin",
    key: "attention.k_lin",
    value: "attention.v_lin",
    attentionOutput: "attention.out_lin",
    attentionNorm: "sa_layer_norm",
    expand: "ffn.lin1",
    contract: "ffn.lin2",
    outputNorm: "output_layer_norm",
  },
  positionsFollowPadding: false,
  head: { dense: "pre_classifier", activation: "relu", output: "classifier" },
};

const MPNET: Architecture = {
  ...ROBERTA,
  prefix: "mpnet.",
  layer: {
    ...BERT.layer,
    query: "attention.attn.q",
    key: "attention.attn.k",
    value: "attention.attn.v",
    attentionOutput: "attention.attn.o",
    attentionNorm: "attention.LayerNorm",
  },
  distanceBias: "encoder.relative_attention_bias",
};

const ARCHITECTURES = new Map<unknown, Architecture>([
  ["bert", BERT],
  ["distilbert", DISTILBERT],
  ["roberta", ROBERTA],
  ["xlm-roberta", ROBERTA],
  ["camembert", ROBERTA],
  ["mpnet", MPNET],
]);

const size = z.int().positive();
const EncoderSettings = z
  .object({
    vocab_size: size,
    hidden_size: size,
    intermediate_size: size,
    num_hidden_layers: size,
    num_attention_heads: size,
    max_position_embeddings: size,
    type_vocab_size: z.int().nonnegative().default(2),
    layer_norm_eps: z.number().positive().default(1e-12),
    hidden_act: z.enum(Object.keys(ACTIVATIONS) as Activation[]).default("gelu"),
    pad_token_id: z.int().nullish(),
  })
  .refine(
    (config) => config.hidden_size % config.num_attention_heads === 0,
    "the heads must divide hidden_size",
  );

export type EncoderConfig = z.infer<typeof EncoderSettings> & { readonly architecture: Architecture };
type RawConfig = Readonly<Record<string, unknown>>;

/** What keeps the builder from making this model's graph, if anything. */
export function unbuildableReason(config: RawConfig): string | undefined {
  const positions = config.position_embedding_type ?? "absolute";
  const activation = String(config.hidden_act ?? config.activation ?? "gelu");
  if (!ARCHITECTURES.has(config.model_type)) return `the architecture '${config.model_type}'`;
  if (config.auto_map) return "a model with its own code";
  if (config.is_decoder) return "a decoder";
  if (positions !== "absolute") return `'${positions}' position embeddings`;
  return Object.hasOwn(ACTIVATIONS, activation) ? undefined : `the activation '${activation}'`;
}

/** Reads the `config.json` of a buildable model, under BERT's names. */
export function readEncoderConfig(config: RawConfig, subject: string): EncoderConfig {
  const architecture = ARCHITECTURES.get(config.model_type) as Architecture;
  const renamed = architecture === DISTILBERT && {
    hidden_size: config.dim,
    intermediate_size: config.hidden_dim,
    num_hidden_layers: config.n_layers,
    num_attention_heads: config.n_heads,
    hidden_act: config.activation,
    type_vocab_size: 0,
    layer_norm_eps: undefined,
  };
  const fixed = architecture === MPNET && { type_vocab_size: 0, pad_token_id: 1 };
  return { ...validate(EncoderSettings, { ...config, ...renamed, ...fixed }, subject), architecture };
}
