// Unicode never changes the decomposition of an assigned character, so the runtime's answer is right for
// those that Hugging Face's Unicode 9 tables know. Later characters stay as they are.
import { lazy } from "../lazy.js";
import { codePoints } from "../text/utf8.js";
import { CHAR_COUNT, CharSet } from "./char-set.js";
import { decomposable } from "./classes.js";

const SYLLABLES = CharSet.of([0xac00, 0xd7a3]);
const VOWELS_AND_FINALS = CharSet.of([0x1161, 0x1175], [0x11a8, 0x11c2]);

export function decompose(char: number, form: "NFD" | "NFKD"): number[] {
  return decomposable().has(char) ? codePoints(String.fromCodePoint(char).normalize(form)) : [char];
}

const pairs = lazy(() => {
  const composites = new Map<number, number>();
  const seconds = new Set<number>();
  for (const char of decomposable().and(SYLLABLES.not())) {
    const parts = decompose(char, "NFD");
    if (parts.length < 2 || compose(parts) !== char) continue;
    const second = parts.pop() as number;
    composites.set(compose(parts) * CHAR_COUNT + second, char);
    seconds.add(second);
  }
  return { composites, seconds };
});

function compose(chars: number[]): number {
  return String.fromCodePoint(...chars)
    .normalize("NFC")
    .codePointAt(0) as number;
}

export function composesWithPrevious(char: number): boolean {
  return char >= 0x300 && (VOWELS_AND_FINALS.has(char) || pairs().seconds.has(char));
}

/** The character that two compose into, if there is one. */
export function composePair(first: number, second: number): number | undefined {
  if (!VOWELS_AND_FINALS.has(second)) return pairs().composites.get(first * CHAR_COUNT + second);
  if (second < 0x11a8) {
    return first >= 0x1100 && first <= 0x1112
      ? 0xac00 + ((first - 0x1100) * 21 + second - 0x1161) * 28
      : undefined;
  }
  return SYLLABLES.has(first) && (first - 0xac00) % 28 === 0 ? first + second - 0x11a7 : undefined;
}
