import { CharSet } from "../unicode/char-set.js";

/** A pattern with its flags, escapes and classes resolved. */
export type Expression =
  | { kind: "char"; set: CharSet }
  | { kind: "sequence"; items: Expression[] }
  | { kind: "choice"; items: Expression[] }
  | { kind: "repeat"; body: Expression; min: number; max: number; lazy: boolean }
  | { kind: "atomic"; body: Expression }
  | { kind: "look"; body: Expression; behind: boolean; negate: boolean }
  | { kind: "capture"; body: Expression; group: number }
  | { kind: "backreference"; group: number }
  | { kind: "grapheme" }
  | { kind: "searchStart" };

export const char = (set: CharSet): Expression => ({ kind: "char", set });

export function sequence(items: Expression[]): Expression {
  return items.length === 1 ? items[0] : { kind: "sequence", items };
}

export function choice(items: Expression[]): Expression {
  return items.length === 1 ? items[0] : { kind: "choice", items };
}

export function repeat(body: Expression, min: number, max = Infinity, lazy = false): Expression {
  return { kind: "repeat", body, min, max, lazy };
}

export function look(body: Expression, { behind = false, negate = false } = {}): Expression {
  return { kind: "look", body, behind, negate };
}

export function literal(chars: number[]): Expression {
  return sequence(chars.map((code) => char(CharSet.of(code))));
}

export function canBeEmpty(expression: Expression): boolean {
  switch (expression.kind) {
    case "char":
    case "grapheme":
      return false;
    case "sequence":
      return expression.items.every(canBeEmpty);
    case "choice":
      return expression.items.some(canBeEmpty);
    case "repeat":
      return expression.min === 0 || canBeEmpty(expression.body);
    case "atomic":
    case "capture":
      return canBeEmpty(expression.body);
    default:
      return true;
  }
}
