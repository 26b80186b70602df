import type { Fields } from "../config/fields.js";
import type { Model } from "./model.js";
import { unknownId } from "./unknown-token.js";
import { NO_TOKEN, type Vocabulary } from "./vocabulary.js";

export function wordLevel(fields: Fields, vocabulary: Vocabulary): Model {
  const unknown = unknownId(fields, vocabulary, "<unk>");
  return {
    vocabulary,
    isRandom: false,
    encode({ bytes }, start, end, tokens) {
      const id = vocabulary.find(bytes, start, end);
      tokens.push(id === NO_TOKEN ? unknown() : id, end);
    },
  };
}
