import type { Fields } from "../config/fields.js";
import { type Decoder, replaceText } from "./decoder.js";
import { cleanUp } from "./word-piece.js";

/** For speech models, which repeat a token for as long as it sounds. */
export function ctc(fields: Fields): Decoder {
  const pad = fields.string("pad_token", "<pad>");
  const delimiter = fields.string("word_delimiter_token", "|");
  const cleans = fields.boolean("cleanup", true);
  return {
    decode: (tokens) =>
      tokens
        .filter((token, index) => token !== tokens[index - 1])
        .map((token) => replaceText(token, pad, ""))
        .map((token) => (cleans ? replaceText(cleanUp(token), delimiter, " ") : token))
        .filter((token) => token !== ""),
  };
}
