import { checkLimit } from "@pollen-ml/core";
import { MAX_PATTERN_STEPS } from "../limits.js";
import type { CharSet } from "../unicode/char-set.js";
import { canBeEmpty, type Expression } from "./expression.js";

export const Op = {
  match: 0,
  /** Takes a character of set `value`. */
  char: 1,
  /** The same, leftwards, inside a look-behind. */
  charBefore: 2,
  /** Tries `next`, and `other` if that fails. */
  fork: 3,
  /** Looks at one character of set `value` without taking it. */
  peek: 4,
  peekNot: 5,
  /** Runs the steps from `other` to their own match. */
  look: 6,
  lookNot: 7,
  atomic: 8,
  /** Keeps the position in register `value`. */
  save: 9,
  /** Goes to `other` if the position is still that of register `value`, to end a loop that takes nothing. */
  leaveIfEmpty: 10,
  /** Takes again what lies between registers `value` and `value + 1`. */
  backreference: 11,
  searchStart: 12,
  grapheme: 13,
} as const;

export interface Step {
  readonly op: (typeof Op)[keyof typeof Op];
  readonly value: number;
  next: number;
  other: number;
}

const MATCH = 0;

/** An expression as a graph of steps, in which the first way to reach a match wins. */
export class Program {
  readonly steps: Step[] = [{ op: Op.match, value: 0, next: 0, other: 0 }];
  readonly sets: CharSet[] = [];
  readonly entry: number;
  registerCount = 0;
  readonly #setIndexes = new Map<string, number>();
  /** The first of two registers for each group that a backreference names. */
  readonly #groupRegisters = new Map<number, number>();

  constructor(expression: Expression) {
    this.#findBackreferences(expression);
    this.entry = this.#emit(expression, MATCH, false);
  }

  #findBackreferences(expression: Expression): void {
    if (expression.kind === "backreference") {
      this.#groupRegisters.set(expression.group, this.registerCount);
      this.registerCount += 2;
    }
    const children = "items" in expression ? expression.items : "body" in expression ? [expression.body] : [];
    for (const child of children) this.#findBackreferences(child);
  }

  #add(op: Step["op"], next: number, { value = 0, other = 0 } = {}): number {
    checkLimit("the pattern", this.steps.length, MAX_PATTERN_STEPS);
    return this.steps.push({ op, value, next, other }) - 1;
  }

  #setIndex(set: CharSet): number {
    const same = this.sets.indexOf(set);
    if (same >= 0) return same;
    const key = set.edges.join();
    if (!this.#setIndexes.has(key)) this.#setIndexes.set(key, this.sets.push(set) - 1);
    return this.#setIndexes.get(key) as number;
  }

  /** Adds the steps of an expression that lead on to `next`, and returns the first. */
  #emit(expression: Expression, next: number, leftwards: boolean): number {
    switch (expression.kind) {
      case "char":
        return this.#add(leftwards ? Op.charBefore : Op.char, next, {
          value: this.#setIndex(expression.set),
        });
      case "sequence": {
        const lastFirst = leftwards ? expression.items : expression.items.toReversed();
        return lastFirst.reduce((after, item) => this.#emit(item, after, leftwards), next);
      }
      case "choice":
        return expression.items
          .map((item) => this.#emit(item, next, leftwards))
          .reduceRight((other, first) => this.#add(Op.fork, first, { other }));
      case "repeat":
        return this.#emitRepeat(expression, next, leftwards);
      case "atomic":
        return this.#add(Op.atomic, next, { other: this.#emit(expression.body, MATCH, leftwards) });
      case "look": {
        const { body, behind, negate } = expression;
        if (body.kind === "char" && !behind) {
          return this.#add(negate ? Op.peekNot : Op.peek, next, { value: this.#setIndex(body.set) });
        }
        return this.#add(negate ? Op.lookNot : Op.look, next, { other: this.#emit(body, MATCH, behind) });
      }
      case "capture": {
        const value = this.#groupRegisters.get(expression.group);
        if (value === undefined) return this.#emit(expression.body, next, leftwards);
        const close = this.#add(Op.save, next, { value: leftwards ? value : value + 1 });
        return this.#add(Op.save, this.#emit(expression.body, close, leftwards), {
          value: leftwards ? value + 1 : value,
        });
      }
      case "backreference":
        return this.#add(Op.backreference, next, { value: this.#groupRegisters.get(expression.group) });
      default:
        return this.#add(Op[expression.kind], next);
    }
  }

  #emitRepeat(
    { body, min, max, lazy }: Expression & { kind: "repeat" },
    next: number,
    leftwards: boolean,
  ): number {
    checkLimit("the pattern", max === Infinity ? min : max, MAX_PATTERN_STEPS);
    const setFork = (fork: number, again: number) => {
      Object.assign(this.steps[fork], lazy ? { next, other: again } : { next: again, other: next });
      return fork;
    };
    let first = next;
    if (max !== Infinity) {
      for (let count = min; count < max; count++) {
        first = setFork(this.#add(Op.fork, next), this.#emit(body, first, leftwards));
      }
    } else if (canBeEmpty(body)) {
      const value = this.registerCount++;
      first = this.#add(Op.fork, next);
      const check = this.#add(Op.leaveIfEmpty, first, { value, other: next });
      setFork(first, this.#add(Op.save, this.#emit(body, check, leftwards), { value }));
    } else {
      first = this.#add(Op.fork, next);
      setFork(first, this.#emit(body, first, leftwards));
    }
    for (let count = 0; count < min; count++) first = this.#emit(body, first, leftwards);
    return first;
  }
}
