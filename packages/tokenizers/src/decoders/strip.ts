import type { Fields } from "../config/fields.js";
import { type Decoder, eachToken } from "./decoder.js";

/** Takes up to so many of one character off each end of every token. */
export function strip(fields: Fields): Decoder {
  const char = fields.char("content");
  const fromStart = fields.count("start", 0);
  const fromEnd = fields.count("stop", 0);
  return eachToken((token) => {
    let start = 0;
    let end = token.length;
    for (let left = fromStart; left > 0 && token.startsWith(char, start); left--) start += char.length;
    for (let left = fromEnd; left > 0 && end > start && token.endsWith(char, end); left--) end -= char.length;
    return token.slice(start, end);
  });
}
