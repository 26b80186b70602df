import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { elementCount, Tensor, toSafetensors } from "@pollen-ml/tensor-serialization";

export const CONTEXT = 512;
const WIDTH = 32;
const LAYERS = 4;
const CONTROL_TOKENS = ["<s>", "</s>"];
export const VOCABULARY = [...CONTROL_TOKENS, ..."abcdefghijklmnopqrstuvwxyz <>/:"];

function tokenizerJson() {
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false, special: true };
  return {
    version: "1.0",
    added_tokens: CONTROL_TOKENS.map((content, id) => ({ id, content, ...flags })),
    decoder: { type: "Fuse" },
    model: { type: "BPE", vocab: Object.fromEntries(VOCABULARY.map((token, id) => [token, id])), merges: [] },
  };
}

/** The files of a four-layer Llama with arbitrary weights, whose tokens are letters. It never picks a control token. */
export function tinyDecoderFiles({ config, seed = 1 } = {}) {
  let state = seed;
  const random = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647 - 0.5;
  };
  const vocabularySize = config?.vocab_size ?? VOCABULARY.length;
  const weights = {};
  const add = (name, shape, centre = 0) => {
    const data = Float32Array.from({ length: elementCount(shape) }, () => centre + random());
    weights[`${name}.weight`] = new Tensor("FP32", shape, data);
    return data;
  };
  add("model.embed_tokens", [vocabularySize, WIDTH]);
  for (let layer = 0; layer < LAYERS; layer++) {
    const prefix = `model.layers.${layer}`;
    for (const norm of ["input", "post_attention"]) add(`${prefix}.${norm}_layernorm`, [WIDTH], 1);
    for (const part of "qkvo") add(`${prefix}.self_attn.${part}_proj`, [WIDTH, WIDTH]);
    for (const part of ["gate", "up", "down"]) add(`${prefix}.mlp.${part}_proj`, [WIDTH, WIDTH]);
  }
  add("model.norm", [WIDTH], 1);
  add("lm_head", [vocabularySize, WIDTH]).fill(0, 0, CONTROL_TOKENS.length * WIDTH);
  const json = {
    "config.json": {
      model_type: "llama",
      architectures: ["LlamaForCausalLM"],
      vocab_size: vocabularySize,
      hidden_size: WIDTH,
      intermediate_size: WIDTH,
      num_hidden_layers: LAYERS,
      num_attention_heads: 2,
      max_position_embeddings: CONTEXT,
      ...config,
    },
    "tokenizer.json": tokenizerJson(),
    "tokenizer_config.json": {
      bos_token: "<s>",
      eos_token: { content: "</s>" },
      chat_template:
        "{% for m in messages %}{{ bos_token + m.role + ':' + m.content + eos_token }}{% endfor %}<s>assistant:",
    },
  };
  const texts = Object.entries(json).map(([name, value]) => [name, JSON.stringify(value)]);
  return { ...Object.fromEntries(texts), "model.safetensors": toSafetensors(weights) };
}

export function writeTinyDecoder(folder, settings) {
  mkdirSync(folder, { recursive: true });
  for (const [name, contents] of Object.entries(tinyDecoderFiles(settings)))
    writeFileSync(join(folder, name), contents);
  return folder;
}
