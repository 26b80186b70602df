import { messageOf } from "@pollen-ml/core";
import type { Fields } from "../config/fields.js";
import { codePoints } from "../text/utf8.js";
import { buildAutomaton } from "./automaton.js";
import { Backtracker } from "./backtracker.js";
import { CharPattern } from "./char-pattern.js";
import { canBeEmpty, type Expression, literal } from "./expression.js";
import { parseOniguruma } from "./oniguruma.js";
import type { Pattern } from "./pattern.js";
import { Program } from "./program.js";
import { Scanner } from "./scanner.js";

/** Picks the fastest engine that can run the expression. */
export function compile(expression: Expression): Pattern {
  if (expression.kind === "char") return new CharPattern(expression.set);
  const program = new Program(expression);
  const automaton = canBeEmpty(expression) ? undefined : buildAutomaton(program);
  return automaton ? new Scanner(automaton) : new Backtracker(program);
}

/** Reads a component's `pattern`: `{ "String": … }` or `{ "Regex": … }`. */
export function readPattern(component: Fields): Pattern {
  const fields = component.object("pattern");
  if (fields.has("String")) return compile(literal(codePoints(fields.string("String"))));
  const source = fields.string("Regex");
  try {
    return compile(parseOniguruma(source));
  } catch (error) {
    throw fields.error("Regex", `cannot be used: ${messageOf(error)}`);
  }
}
