import { lazy } from "../lazy.js";
import { spellBytes } from "../text/byte-alphabet.js";
import { codePoints, toBytes } from "../text/utf8.js";
import { CharMap } from "./char-map.js";

/** Writes every byte as its character of GPT-2's alphabet. */
export const byteSpeller = lazy(
  () => new CharMap((char) => codePoints(spellBytes(toBytes(String.fromCodePoint(char))))),
);
