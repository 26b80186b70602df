import type { Fields } from "../config/fields.js";
import { scratch } from "../text/scratch.js";
import { charSize } from "../text/utf8.js";
import type { PreTokenizer } from "./pre-tokenizer.js";

export function fixedLength(fields: Fields): PreTokenizer {
  const length = fields.count("length", 5);
  if (length === 0) throw fields.error("length", "must be 1 or more");
  return {
    split({ text, bounds, count }) {
      const output = scratch.pieces(text);
      for (let piece = 0; piece < count; piece++) {
        for (let at = bounds[2 * piece], end = bounds[2 * piece + 1]; at < end; ) {
          const start = at;
          for (let chars = 0; chars < length && at < end; chars++) at += charSize(text.bytes[at]);
          output.add(start, at);
        }
      }
      return output;
    },
  };
}
