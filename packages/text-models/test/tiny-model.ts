import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { elementCount, Tensor, toSafetensors } from "@pollen-ml/tensor-serialization";

export const WIDTH = 16;
export const MAX_LENGTH = 32;
const LETTERS = [...'abcdefghijklmnopqrstuvwxyz0123456789.,;"é'];
export const VOCABULARY = [
  "[PAD]",
  "[UNK]",
  "[CLS]",
  "[SEP]",
  "[MASK]",
  ...LETTERS,
  ...LETTERS.map((letter) => `##${letter}`),
];

/**
 * Writes a two-layer BERT with arbitrary weights, whose tokens are letters. `labels` gives it a
 * classification head, `config` changes config.json, and `files` adds JSON files.
 */
export function writeTinyModel(folder, { labels, config, files, seed = 1, vocabulary = VOCABULARY } = {}) {
  let state = seed;
  const random = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647 - 0.5;
  };
  const weights = {};
  const add = (name, shape, centre = 0) => {
    weights[name] = new Tensor(
      "FP32",
      shape,
      Float32Array.from({ length: elementCount(shape) }, () => centre + random()),
    );
  };
  const linear = (name, outputs = WIDTH) => {
    add(`${name}.weight`, [outputs, WIDTH]);
    add(`${name}.bias`, [outputs]);
  };
  const norm = (name) => {
    add(`${name}.LayerNorm.gamma`, [WIDTH], 1);
    add(`${name}.LayerNorm.beta`, [WIDTH]);
  };
  for (const [kind, count] of Object.entries({
    word: vocabulary.length,
    position: config?.max_position_embeddings ?? MAX_LENGTH,
    token_type: 2,
  })) {
    add(`bert.embeddings.${kind}_embeddings.weight`, [count, WIDTH]);
  }
  norm("bert.embeddings");
  for (const layer of ["bert.encoder.layer.0", "bert.encoder.layer.1"]) {
    for (const part of ["query", "key", "value"]) linear(`${layer}.attention.self.${part}`);
    for (const part of ["attention.output", "intermediate", "output"]) linear(`${layer}.${part}.dense`);
    for (const part of ["attention.output", "output"]) norm(`${layer}.${part}`);
  }
  linear("bert.pooler.dense");
  if (labels) linear("classifier", labels.length);

  const json = {
    "config.json": {
      model_type: "bert",
      architectures: [labels ? "BertForSequenceClassification" : "BertModel"],
      id2label: labels && { ...labels },
      vocab_size: vocabulary.length,
      hidden_size: WIDTH,
      intermediate_size: WIDTH,
      num_hidden_layers: 2,
      num_attention_heads: 2,
      max_position_embeddings: MAX_LENGTH,
      ...config,
    },
    ...files,
  };
  for (const [path, value] of Object.entries(json)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), JSON.stringify(value));
  }
  writeFileSync(join(folder, "vocab.txt"), vocabulary.join("\n"));
  writeFileSync(join(folder, "model.safetensors"), toSafetensors(weights));
  return folder;
}
