import type { Fields } from "../config/fields.js";
import { normalizeString } from "../normalizers/normalizer.js";
import { replace as replacing } from "../normalizers/replace.js";
import { type Decoder, eachToken, replaceText } from "./decoder.js";

export function replace(fields: Fields): Decoder {
  const sought = fields.object("pattern").string("String", "");
  const content = fields.string("content");
  if (sought !== "") return eachToken((token) => replaceText(token, sought, content));
  const normalizers = [replacing(fields)];
  return eachToken((token) => normalizeString(normalizers, token));
}
