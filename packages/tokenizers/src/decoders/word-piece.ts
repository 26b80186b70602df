import type { Fields } from "../config/fields.js";
import { type Decoder, eachToken } from "./decoder.js";

const CLEANUPS = [
  [" .", "."],
  [" ?", "?"],
  [" !", "!"],
  [" ,", ","],
  [" ' ", "'"],
  [" n't", "n't"],
  [" 'm", "'m"],
  [" do not", " don't"],
  [" 's", "'s"],
  [" 've", "'ve"],
  [" 're", "'re"],
];

/** Takes out the spaces that English does not put before punctuation and contractions. */
export function cleanUp(token: string): string {
  return CLEANUPS.reduce((text, [sought, replacement]) => text.replaceAll(sought, replacement), token);
}

export function wordPiece(fields: Fields): Decoder {
  const prefix = fields.string("prefix", "##");
  const cleans = fields.boolean("cleanup", true);
  return eachToken((token, { isFirst }) => {
    const spaced = isFirst ? token : token.startsWith(prefix) ? token.slice(prefix.length) : ` ${token}`;
    return cleans ? cleanUp(spaced) : spaced;
  });
}
