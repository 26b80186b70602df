import type { Fields } from "../config/fields.js";
import { CharSet } from "../unicode/char-set.js";
import {
  combiningClass,
  nonspacingMarks,
  removedByBert,
  toLowercase,
  WHITESPACE,
} from "../unicode/classes.js";
import { decompose } from "../unicode/composition.js";
import { CharMap } from "./char-map.js";
import { normalForm } from "./normal-form.js";
import type { Normalizer } from "./normalizer.js";

const SPACE = 0x20;
// Hugging Face's list, in which extension E starts at U+2B920 and not at U+2B820.
const CHINESE = CharSet.of(
  [0x3400, 0x4dbf],
  [0x4e00, 0x9fff],
  [0xf900, 0xfaff],
  [0x20000, 0x2a6df],
  [0x2a700, 0x2b81f],
  [0x2b920, 0x2ceaf],
  [0x2f800, 0x2fa1f],
);

export function bertNormalizer(fields: Fields): Normalizer {
  const cleans = fields.boolean("clean_text", true);
  const spacesChinese = fields.boolean("handle_chinese_chars", true);
  const lowercases = fields.boolean("lowercase", true);
  const stripsAccents = fields.boolean("strip_accents", lowercases);

  const prepare = (char: number): number[] => {
    if (cleans && removedByBert().has(char)) return [];
    if (cleans && WHITESPACE.has(char)) return [SPACE];
    return spacesChinese && CHINESE.has(char) ? [SPACE, char, SPACE] : [char];
  };
  const finish = (char: number): number[] => {
    if (stripsAccents && nonspacingMarks().has(char)) return [];
    return lowercases ? toLowercase(char) : [char];
  };
  if (!stripsAccents) return new CharMap((char) => prepare(char).flatMap(finish));

  // NFD reorders marks, but that shows only in the few that are not stripped afterwards.
  const inOnePass = (char: number) => {
    const chars = prepare(char)
      .flatMap((prepared) => decompose(prepared, "NFD"))
      .flatMap(finish);
    return chars.some((kept) => combiningClass().get(kept) !== 0) ? undefined : chars;
  };
  return new CharMap(inOnePass, [new CharMap(prepare), normalForm("NFD"), new CharMap(finish)]);
}
