import { scratch } from "../text/scratch.js";
import { toBytes } from "../text/utf8.js";
import type { Normalizer } from "./normalizer.js";

export function prepend(prefix: string): Normalizer {
  const bytes = toBytes(prefix);
  return {
    normalize(text) {
      const output = scratch.text(text.aligned);
      output.insert(bytes, text, text.start);
      output.copy(text, text.start, text.end);
      return output;
    },
  };
}
