import type { Fields } from "../config/fields.js";
import { scratch } from "../text/scratch.js";
import { skipWhitespace, skipWhitespaceBack } from "../text/whitespace.js";
import type { Normalizer } from "./normalizer.js";

export function strip(fields: Fields): Normalizer {
  const left = fields.boolean("strip_left");
  const right = fields.boolean("strip_right");
  return {
    normalize(text) {
      const start = left ? skipWhitespace(text.bytes, text.start, text.end) : text.start;
      const end = right ? skipWhitespaceBack(text.bytes, start, text.end) : text.end;
      if (start === text.start && end === text.end) return text;
      const output = scratch.text(text.aligned);
      output.copy(text, start, end);
      return output;
    },
  };
}
