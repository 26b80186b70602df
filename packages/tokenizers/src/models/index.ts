import type { Definition } from "../config/definition.js";
import { Fields } from "../config/fields.js";
import { Bpe } from "./bpe/bpe.js";
import type { Model } from "./model.js";
import { Unigram } from "./unigram/unigram.js";
import { Vocabulary } from "./vocabulary.js";
import { wordLevel } from "./word-level.js";
import { WordPiece } from "./word-piece.js";

const MODEL_TYPES = ["BPE", "WordPiece", "WordLevel", "Unigram"] as const;

export type ModelType = (typeof MODEL_TYPES)[number];

/** Old files leave out `type`. */
export function readModelType({ json, vocab, merges }: Definition): ModelType {
  const fields = new Fields(json, "").object("model");
  const ofWords = fields.has("max_input_chars_per_word") ? "WordPiece" : "WordLevel";
  return fields.choice("type", MODEL_TYPES, merges ? "BPE" : vocab?.scores ? "Unigram" : ofWords);
}

export function readModel(definition: Definition): Model {
  const type = readModelType(definition);
  const { json, vocab, merges } = definition;
  const fields = new Fields(json.model, "model");
  if (!vocab) throw fields.error("vocab", "is missing");
  const vocabulary = new Vocabulary(vocab);
  if (type === "Unigram") {
    if (!vocab.scores) throw fields.error("vocab", "must be a list of [token, score] pairs");
    return new Unigram(fields, vocabulary, vocab.scores);
  }
  if (vocab.scores) throw fields.error("vocab", "must be an object from tokens to ids");
  if (type === "WordPiece") return new WordPiece(fields, vocabulary);
  if (type === "WordLevel") return wordLevel(fields, vocabulary);
  if (!merges) throw fields.error("merges", "is missing");
  return new Bpe(fields, vocabulary, merges);
}
