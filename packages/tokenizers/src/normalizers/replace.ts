import type { Fields } from "../config/fields.js";
import { readPattern } from "../regex/compile.js";
import { MATCH } from "../regex/pattern.js";
import { scratch } from "../text/scratch.js";
import { codePoints, toBytes } from "../text/utf8.js";
import { CharMap } from "./char-map.js";
import type { Normalizer } from "./normalizer.js";

/** What replaces a match takes the offsets of the match's last character. */
export function replace(fields: Fields): Normalizer {
  const content = fields.string("content");
  const sought = codePoints(fields.object("pattern").string("String", ""));
  if (sought.length === 1) return new CharMap((char) => (char === sought[0] ? codePoints(content) : [char]));

  const pattern = readPattern(fields);
  const replacement = toBytes(content);
  return {
    normalize(text) {
      const cuts = scratch.cuts(text.end - text.start);
      const count = pattern.divide(text, text.start, text.end, cuts);
      if (count === 1 && (cuts[0] & 1) !== MATCH) return text;
      const output = scratch.text(text.aligned);
      for (let part = 0, start = text.start; part < count; start = cuts[part++] >> 1) {
        const end = cuts[part] >> 1;
        if ((cuts[part] & 1) === MATCH) output.insert(replacement, text, end - 1);
        else output.copy(text, start, end);
      }
      return output;
    },
  };
}
