import { Fields, type Json } from "../config/fields.js";

/** A token that is found in the text before the model sees it. */
export interface AddedToken {
  readonly content: string;
  /** Matches only where no word character is on either side. */
  readonly singleWord: boolean;
  /** Takes in the whitespace on its left. */
  readonly lstrip: boolean;
  readonly rstrip: boolean;
  /** Is sought in the normalized text. The default is true unless the token is special. */
  readonly normalized: boolean;
  /** Is left out when decoding with `skipSpecialTokens`. */
  readonly special: boolean;
}

export type AddedTokenInput = string | (Partial<AddedToken> & Pick<AddedToken, "content">);

export function readAddedToken(fields: Fields): AddedToken {
  const special = fields.boolean("special", false);
  return {
    content: fields.string("content"),
    singleWord: fields.boolean("single_word", false),
    lstrip: fields.boolean("lstrip", false),
    rstrip: fields.boolean("rstrip", false),
    normalized: fields.boolean("normalized", !special),
    special,
  };
}

/** The token as `tokenizer.json` has it. */
export function addedTokenJson({
  content,
  singleWord,
  lstrip,
  rstrip,
  normalized,
  special,
}: Partial<AddedToken>): Json {
  return { content, single_word: singleWord, lstrip, rstrip, normalized, special };
}

export function addedTokenFrom(input: AddedTokenInput, isSpecial: boolean): AddedToken {
  const token = typeof input === "string" ? { content: input } : { ...input };
  return readAddedToken(new Fields(addedTokenJson(isSpecial ? { ...token, special: true } : token), "token"));
}
