import type { Fields } from "../config/fields.js";
import { lazy } from "../lazy.js";
import { byteSpeller } from "../normalizers/byte-level.js";
import { compile } from "../regex/compile.js";
import { parseOniguruma } from "../regex/oniguruma.js";
import type { Pieces } from "../text/pieces.js";
import { scratch } from "../text/scratch.js";
import type { PreTokenizer } from "./pre-tokenizer.js";
import { Split } from "./split.js";

export const GPT2_PATTERN = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;
const SPACE = 0x20;

const gpt2Split = lazy(() => new Split(compile(parseOniguruma(GPT2_PATTERN)), "Isolated"));

const prefixSpace: PreTokenizer = {
  split({ text, bounds, count }: Pieces): Pieces {
    const output = scratch.pieces(scratch.text(text.aligned));
    for (let piece = 0; piece < count; piece++) {
      const start = bounds[2 * piece];
      const outputStart = output.text.end;
      if (text.bytes[start] !== SPACE) output.text.insertChar(SPACE, text, start);
      output.text.copy(text, start, bounds[2 * piece + 1]);
      output.add(outputStart, output.text.end);
    }
    return output;
  },
};

/** The last step of `ByteLevel`. The pipeline leaves it out when the model can read the bytes themselves. */
export const spellBytesStep: PreTokenizer = {
  split({ text, bounds, count }: Pieces): Pieces {
    const output = scratch.pieces(scratch.text(text.aligned));
    for (let piece = 0; piece < count; piece++) {
      const outputStart = output.text.end;
      byteSpeller().append(text, bounds[2 * piece], bounds[2 * piece + 1], output.text);
      output.add(outputStart, output.text.end);
    }
    return output;
  },
};

export function byteLevel(fields: Fields): PreTokenizer[] {
  return [
    ...(fields.boolean("add_prefix_space", true) ? [prefixSpace] : []),
    ...(fields.boolean("use_regex", true) ? [gpt2Split()] : []),
    spellBytesStep,
  ];
}
