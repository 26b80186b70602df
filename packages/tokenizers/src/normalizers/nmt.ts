import { CharSet } from "../unicode/char-set.js";
import { CharMap } from "./char-map.js";
import type { Normalizer } from "./normalizer.js";

const REMOVED = CharSet.of([1, 8], 0x0b, [0x0e, 0x1f], 0x7f, 0x8f, 0x9f);
const SPACES = CharSet.of(9, 10, 12, 13, 0x1680, [0x200b, 0x200f], 0x2028, 0x2029, 0x2581, 0xfeff, 0xfffd);

export function nmt(): Normalizer {
  return new CharMap((char) => (REMOVED.has(char) ? [] : [SPACES.has(char) ? 0x20 : char]));
}
