import { Alphabet } from "./alphabet.js";
import { Op, type Program } from "./program.js";

export const START = 0;
export const DEAD = -1;
/** Past this many transitions, building costs more than backtracking would. */
const MAX_TRANSITIONS = 40_000;
const MAX_STATES = 2000;
/** Each transition may visit every step. */
const MAX_STEPS = 2000;

/**
 * A deterministic form of a program. A state is the offset of its row in the tables, and a row has a column
 * for each class of characters and a last one for the end of the text.
 */
export interface Automaton {
  readonly alphabet: Alphabet;
  readonly next: Int32Array;
  /** Whether a match ends just before the character. A later one replaces it. */
  readonly accepts: Uint8Array;
}

const SIMPLE_OPS: readonly number[] = [Op.match, Op.char, Op.fork, Op.peek, Op.peekNot];

/** Returns nothing for a program that needs backtracking, or that is too large. */
export function buildAutomaton(program: Program): Automaton | undefined {
  if (program.steps.length > MAX_STEPS) return undefined;
  if (!program.steps.every((step) => SIMPLE_OPS.includes(step.op))) return undefined;
  const alphabet = new Alphabet(program.sets);
  const width = alphabet.size + 1;
  // A state lists the steps that are still alive, the preferred one first.
  const states = [[program.entry]];
  // The start is left out, so that nothing leads back to it and it always means that no character was taken.
  const rows = new Map<string, number>();
  const next: number[] = [];
  const accepts: number[] = [];
  for (const state of states) {
    if (states.length > MAX_STATES || states.length * width > MAX_TRANSITIONS) return undefined;
    for (let column = 0; column < width; column++) {
      const { alive, matched } = advance(program, state, (set) => alphabet.members[set][column] === 1);
      const key = alive.join();
      if (alive.length > 0 && !rows.has(key)) rows.set(key, (states.push(alive) - 1) * width);
      next.push(rows.get(key) ?? DEAD);
      accepts.push(Number(matched));
    }
  }
  return { alphabet, next: Int32Array.from(next), accepts: Uint8Array.from(accepts) };
}

/** Feeds one character to the steps in order of preference. A match drops the less preferred ones. */
function advance({ steps }: Program, state: number[], isIn: (set: number) => boolean) {
  const alive: number[] = [];
  const seen = new Set<number>();
  const pending = state.toReversed();
  for (let index = pending.pop(); index !== undefined; index = pending.pop()) {
    if (seen.has(index)) continue;
    seen.add(index);
    const { op, value, next, other } = steps[index];
    if (op === Op.match) return { alive, matched: true };
    if (op === Op.fork) pending.push(other, next);
    else if (op !== Op.char) {
      if (isIn(value) === (op === Op.peek)) pending.push(next);
    } else if (isIn(value) && !alive.includes(next)) alive.push(next);
  }
  return { alive, matched: false };
}
