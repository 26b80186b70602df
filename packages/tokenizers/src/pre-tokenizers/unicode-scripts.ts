import { scratch } from "../text/scratch.js";
import { charAt, charSize } from "../text/utf8.js";
import { script } from "../unicode/classes.js";
import type { PreTokenizer } from "./pre-tokenizer.js";

const ANY_SCRIPT = 0;

/** Cuts where the script changes. Spaces stay with what precedes them, and leading ones are dropped. */
export function unicodeScripts(): PreTokenizer {
  const scripts = script();
  return {
    split({ text, bounds, count }) {
      const output = scratch.pieces(text);
      for (let piece = 0; piece < count; piece++) {
        const end = bounds[2 * piece + 1];
        let start = end;
        let current = ANY_SCRIPT;
        for (let at = bounds[2 * piece]; at < end; at += charSize(text.bytes[at])) {
          const next = scripts.get(charAt(text.bytes, at));
          if (next === ANY_SCRIPT || next === current) continue;
          output.add(start, at);
          start = at;
          current = next;
        }
        output.add(start, end);
      }
      return output;
    },
  };
}
