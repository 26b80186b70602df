import { lazy } from "../lazy.js";
import { CharSet } from "./char-set.js";
import { categories, lowercase, uppercase } from "./classes.js";

const DOTLESS_I = "ı";

const folding = lazy(() => {
  const foldOf = new Map<number, string>();
  const charsOf = new Map<string, number[]>();
  for (const char of CharSet.union([lowercase(), uppercase(), categories("lt")])) {
    const text = String.fromCodePoint(char);
    const folded = text === DOTLESS_I ? text : text.toLowerCase().toUpperCase().toLowerCase();
    foldOf.set(char, folded);
    charsOf.set(folded, [...(charsOf.get(folded) ?? []), char]);
  }
  return { foldOf, charsOf };
});

/** The text that stands for a character in every case. It can be longer: `ß` folds to `ss`. */
export function fold(char: number): string {
  return folding().foldOf.get(char) ?? String.fromCodePoint(char);
}

/** The cased characters that fold to this text. */
export function unfold(folded: string): readonly number[] {
  return folding().charsOf.get(folded) ?? [];
}

/** What the cased characters of a set fold to. */
export function foldsIn(set: CharSet): string[] {
  return [...folding().charsOf]
    .filter(([, chars]) => chars.some((char) => set.has(char)))
    .map(([text]) => text);
}
