import { codePoints } from "../text/utf8.js";
import { fold, foldsIn, unfold } from "../unicode/case-folding.js";
import { CharSet } from "../unicode/char-set.js";
import { char, choice, type Expression, sequence } from "./expression.js";

const LONGEST_FOLD = 3;

function anyCase(code: number): Expression {
  return char(CharSet.of(code, ...unfold(fold(code))));
}

/** Matches a run of characters in any case, also where one character stands for several, as `ß` for `ss`. */
export function literalInAnyCase(chars: number[]): Expression {
  const folded = chars.flatMap((code) => codePoints(fold(code)));
  const from = (start: number, end: number): Expression => {
    const items: Expression[] = [];
    for (let at = start; at < end; ) {
      let size = Math.min(LONGEST_FOLD, end - at);
      const ligatures = () => unfold(String.fromCodePoint(...folded.slice(at, at + size)));
      while (size > 1 && ligatures().length === 0) size--;
      if (size === 1) items.push(anyCase(folded[at]));
      else {
        const apart = sequence([anyCase(folded[at]), from(at + 1, at + size)]);
        items.push(choice([apart, char(CharSet.of(...ligatures()))]));
      }
      at += size;
    }
    return sequence(items);
  };
  return from(0, folded.length);
}

export function classInAnyCase(set: CharSet, negate: boolean): Expression {
  const folds = foldsIn(set);
  const closed = set.or(CharSet.of(...folds.flatMap(unfold)));
  if (negate) return char(closed.not());
  const spelledOut = folds.map(codePoints).filter((chars) => chars.length > 1);
  return choice([char(closed), ...spelledOut.map((chars) => sequence(chars.map(anyCase)))]);
}
