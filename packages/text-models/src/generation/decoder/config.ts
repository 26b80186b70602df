import { PollenError, validate } from "@pollen-ml/core";
import { z } from "zod";
import type { ModelConfig } from "../../description/describe.js";

interface LayerConfig {
  /** The most tokens that one attends to, itself included. All of them when absent. */
  readonly window?: number;
  readonly rotary: boolean;
}

export interface DecoderConfig {
  readonly vocabulary: number;
  readonly width: number;
  readonly feedForwardWidth: number;
  readonly heads: number;
  readonly keyHeads: number;
  readonly headWidth: number;
  readonly contextLength: number;
  readonly normEpsilon: number;
  readonly tiedHead: boolean;
  readonly bias: { readonly qkv: boolean; readonly output: boolean; readonly feedForward: boolean };
  /** Radians per position, for each pair of a head's dimensions. */
  readonly frequencies: readonly number[];
  readonly layers: readonly LayerConfig[];
}

const ARCHITECTURES = ["llama", "mistral", "qwen2", "smollm3"];
const MAX_LAYERS = 1024;
const MAX_CONTEXT_LENGTH = 2 ** 24;
/** What ONNX Runtime's attention needs of a head that it rotates. */
const HEAD_WIDTH_UNIT = 16;
const MISTRAL_WINDOW = 4096;

const size = z.int().positive();
const positive = z.number().positive();
const Rope = z.looseObject({
  rope_type: z.string().optional(),
  type: z.string().optional(),
  rope_theta: positive.optional(),
  partial_rotary_factor: z.number().optional(),
});
const Factor = z.object({ factor: positive });
const Llama3Rope = Factor.extend({
  low_freq_factor: positive,
  high_freq_factor: positive,
  original_max_position_embeddings: size,
});
const Fields = z.object({
  model_type: z.string(),
  vocab_size: size,
  hidden_size: size,
  intermediate_size: size,
  num_hidden_layers: size.max(MAX_LAYERS),
  num_attention_heads: size,
  num_key_value_heads: size.nullish(),
  head_dim: size.nullish(),
  max_position_embeddings: size.max(MAX_CONTEXT_LENGTH),
  rms_norm_eps: positive.default(1e-6),
  hidden_act: z.string().default("silu"),
  tie_word_embeddings: z.boolean().optional(),
  attention_bias: z.boolean().default(false),
  mlp_bias: z.boolean().default(false),
  rope_theta: positive.nullish(),
  rope_scaling: Rope.nullish(),
  rope_parameters: Rope.nullish(),
  partial_rotary_factor: z.number().nullish(),
  sliding_window: size.nullish(),
  use_sliding_window: z.boolean().nullish(),
  max_window_layers: z.int().default(28),
  layer_types: z.array(z.string()).nullish(),
  no_rope_layers: z.array(z.int()).nullish(),
  no_rope_layer_interval: size.default(4),
  quantization_config: z.unknown().optional(),
});
type Fields = z.infer<typeof Fields>;

/** `subject` names the file in errors. */
export function readDecoderConfig(json: ModelConfig, subject: string): DecoderConfig {
  const refuse = (what: string) => new PollenError("UNSUPPORTED", `${subject}: ${what} is not supported`);
  if (!ARCHITECTURES.includes(json.model_type ?? "")) {
    throw refuse(`model_type '${json.model_type}' (a language model must be ${ARCHITECTURES.join(", ")})`);
  }
  const fields = validate(Fields, json, subject);
  const { model_type: type, num_attention_heads: heads } = fields;
  const keyHeads = fields.num_key_value_heads ?? heads;
  const headWidth = fields.head_dim ?? Math.floor(fields.hidden_size / heads);
  const rope = fields.rope_scaling ?? fields.rope_parameters ?? {};
  const rotatedPart = rope.partial_rotary_factor ?? fields.partial_rotary_factor ?? 1;
  const layerType = fields.layer_types?.find((kind) => !/^(full|sliding)_attention$/.test(kind));
  if (fields.quantization_config) throw refuse("quantization_config (serve the original with --precision)");
  if (fields.hidden_act !== "silu") throw refuse(`hidden_act '${fields.hidden_act}'`);
  if (rotatedPart !== 1) throw refuse(`partial_rotary_factor ${rotatedPart}`);
  if (layerType) throw refuse(`layer_types '${layerType}'`);
  if (headWidth % HEAD_WIDTH_UNIT !== 0) throw refuse(`head_dim ${headWidth}, not a multiple of 16,`);
  if (heads % keyHeads !== 0) throw refuse(`num_key_value_heads ${keyHeads} with ${heads} heads`);

  const ropeType = rope.rope_type ?? rope.type ?? "default";
  const scale = ropeScaling(ropeType, rope, subject);
  if (!scale) throw refuse(`rope_type '${ropeType}'`);
  const theta = rope.rope_theta ?? fields.rope_theta ?? (type === "smollm3" ? 2e6 : 1e4);
  const mayHaveBias = type === "llama" || type === "smollm3";
  const attentionBias = mayHaveBias && fields.attention_bias;
  return {
    vocabulary: fields.vocab_size,
    width: fields.hidden_size,
    feedForwardWidth: fields.intermediate_size,
    heads,
    keyHeads,
    headWidth,
    contextLength: fields.max_position_embeddings,
    normEpsilon: fields.rms_norm_eps,
    tiedHead: fields.tie_word_embeddings ?? type === "smollm3",
    bias: {
      qkv: attentionBias || type === "qwen2",
      output: attentionBias,
      feedForward: mayHaveBias && fields.mlp_bias,
    },
    // Rounded where transformers rounds, since a late position multiplies any difference.
    frequencies: Array.from({ length: headWidth / 2 }, (_, pair) =>
      Math.fround(scale(Math.fround(1 / Math.fround(theta ** Math.fround((2 * pair) / headWidth))))),
    ),
    layers: Array.from({ length: fields.num_hidden_layers }, (_, layer) => describeLayer(fields, layer)),
  };
}

function ropeScaling(type: string, rope: object, subject: string) {
  if (type === "default") return (frequency: number) => frequency;
  if (type === "linear") {
    const { factor } = validate(Factor, rope, `the rope scaling of ${subject}`);
    return (frequency: number) => frequency / factor;
  }
  if (type !== "llama3") return undefined;
  const scaling = validate(Llama3Rope, rope, `the rope scaling of ${subject}`);
  const { factor, low_freq_factor: low, high_freq_factor: high } = scaling;
  return (frequency: number) => {
    const turns = (scaling.original_max_position_embeddings * frequency) / (2 * Math.PI);
    const kept = Math.min(1, Math.max(0, (turns - low) / (high - low)));
    return frequency * (kept + (1 - kept) / factor);
  };
}

function describeLayer(fields: Fields, layer: number): LayerConfig {
  const { model_type: type, sliding_window: window, layer_types: kinds } = fields;
  if (type === "llama") return { rotary: true };
  if (type === "mistral")
    return { rotary: true, window: window === null ? undefined : (window ?? MISTRAL_WINDOW) };
  const rotary =
    type === "qwen2" ||
    Boolean(fields.no_rope_layers?.[layer] ?? (layer + 1) % fields.no_rope_layer_interval);
  const slidesByDefault = type === "qwen2" ? layer >= fields.max_window_layers : !rotary;
  const slides = kinds ? kinds[layer] === "sliding_attention" : fields.use_sliding_window && slidesByDefault;
  return { rotary, window: (slides && window) || undefined };
}
