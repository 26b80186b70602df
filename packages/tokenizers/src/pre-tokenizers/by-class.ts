// The pre-tokenizers that are a `Split` on fixed classes of characters.
import { lazy } from "../lazy.js";
import { compile } from "../regex/compile.js";
import { char, choice, type Expression, repeat } from "../regex/expression.js";
import { CharSet } from "../unicode/char-set.js";
import { numeric, punctuation, WHITESPACE, word } from "../unicode/classes.js";
import { type Behavior, Split } from "./split.js";

const runOf = (set: CharSet) => repeat(char(set), 1);
const keeping = (...words: Expression[]) => new Split(compile(choice(words)), "Removed", true);

export const bertPreTokenizer = lazy(() =>
  keeping(char(punctuation()), runOf(punctuation().or(WHITESPACE).not())),
);
export const whitespace = lazy(() => keeping(runOf(word()), runOf(word().or(WHITESPACE).not())));
export const whitespaceSplit = lazy(() => keeping(runOf(WHITESPACE.not())));

export function delimiterSplit(delimiter: string): Split {
  return new Split(compile(char(CharSet.of(delimiter.codePointAt(0) as number))), "Removed");
}

export function punctuationSplit(behavior: Behavior): Split {
  return new Split(compile(char(punctuation())), behavior);
}

export function digits(individually: boolean): Split {
  return new Split(compile(char(numeric())), individually ? "Isolated" : "Contiguous");
}
