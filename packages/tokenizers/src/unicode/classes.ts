// Hugging Face's components follow Unicode versions from 8 to 17, so each class comes from a table of what
// they do and not from the runtime.
import { lazy } from "../lazy.js";
import { CharSet } from "./char-set.js";
import { RunTable } from "./run-table.js";
import * as tables from "./tables.js";

const table = (encoded: string) => lazy(() => new RunTable(encoded));
const set = (encoded: string) => lazy(() => new RunTable(encoded).where((value) => value === 1));

export const WHITESPACE = CharSet.of([9, 13], 0x20, 0x85, 0xa0, 0x1680, [0x2000, 0x200a]).or(
  CharSet.of(0x2028, 0x2029, 0x202f, 0x205f, 0x3000),
);

export const alphabetic = set(tables.ALPHABETIC);
export const lowercase = set(tables.LOWERCASE);
export const uppercase = set(tables.UPPERCASE);
export const pictographic = set(tables.PICTOGRAPHIC);
/** Rust's `\w`, which differs from that of patterns. */
export const word = set(tables.WORD);
export const numeric = set(tables.NUMERIC);
export const punctuation = set(tables.PUNCTUATION);
export const removedByBert = set(tables.BERT_REMOVED);
export const nonspacingMarks = set(tables.NONSPACING_MARK);
export const marks = set(tables.MARK);
export const decomposable = set(tables.DECOMPOSES);
export const combiningClass = table(tables.COMBINING_CLASS);
export const graphemeClass = table(tables.GRAPHEME_CLASS);
/** Equal for characters of one script, and zero for those that go with any. */
export const script = table(tables.SCRIPT);

const lowercaseShift = table(tables.LOWERCASE_SHIFT);
const DOTTED_CAPITAL_I = 0x130;

/** Looks at no context, so a final sigma is not special. */
export function toLowercase(char: number): number[] {
  return char === DOTTED_CAPITAL_I ? [0x69, 0x307] : [char + lowercaseShift().get(char)];
}

const CATEGORIES =
  "cn lu ll lt lm lo mn mc me nd nl no pc pd ps pe pi pf po sm sc sk so zs zl zp cc cf co".split(" ");
const generalCategory = table(tables.GENERAL_CATEGORY);

export function isCategory(name: string): boolean {
  return name !== "" && CATEGORIES.some((known) => known.startsWith(name));
}

/** The characters of general categories such as `l` or `nd`. */
export function categories(...names: string[]): CharSet {
  const wanted = CATEGORIES.map((known) => names.some((name) => known.startsWith(name)));
  return generalCategory().where((value) => wanted[value]);
}
