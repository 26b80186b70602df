import { type Automaton, DEAD, START } from "./automaton.js";
import { GAP, MATCH } from "./pattern.js";

// An action says what to do before a character. Above these flags it has what to add to twice the position
// to make the cut.
export const CUTS = 1;
export const STOPS = 2;
export const CUT_SHIFT = 2;
const CARRY_ON = 0;
const cut = (kind: number, bytesBack: number) => ((kind - 2 * bytesBack) << CUT_SHIFT) | CUTS;

/** The first columns of a row are for the bytes themselves, and then come the classes of other characters. */
export const CLASS_COLUMNS = 256;

/** A row for the characters that begin no match. */
const IN_GAP = -2;
const NO_CLASS = -1;

interface Move {
  readonly action: number;
  readonly state: number;
}

const STOP: Move = { action: STOPS, state: START };

/**
 * An automaton that leads from the end of one match straight into the next, so that scanning has no branch to
 * mispredict between words. It stops only where a match ended too far back to be repaired on the spot.
 */
export class ScanTable {
  readonly next: Int32Array;
  readonly actions: Int8Array;
  readonly width: number;
  /** The offset of the row for a gap. That of the row for the start is zero. */
  readonly inGap: number;
  /** The column for the end of the text. */
  readonly endColumn: number;
  readonly #automaton: Automaton;

  constructor(automaton: Automaton) {
    const { classOf, size } = automaton.alphabet;
    const width = CLASS_COLUMNS + size + 1;
    this.#automaton = automaton;
    this.width = this.inGap = width;
    this.endColumn = width - 1;

    // A row is a state. If a match ended just before the last character, a byte, it has that one's class too.
    const rows = [
      [START, NO_CLASS],
      [IN_GAP, NO_CLASS],
    ];
    const offsets = new Map(rows.map((row, index) => [row.join(), index * width]));
    const offsetOf = (...row: number[]) => {
      if (!offsets.has(row.join())) offsets.set(row.join(), (rows.push(row) - 1) * width);
      return offsets.get(row.join()) as number;
    };
    const cells: { action: number; next: number; nextByByte: number }[][] = [];
    for (const [from, last] of rows) {
      cells.push(
        Array.from({ length: size + 1 }, (_, column) => {
          const { action, state } = this.#move(from, last, column);
          const remembers =
            action === CARRY_ON && automaton.accepts[from + column] === 1 && this.#canStop(state);
          return {
            action,
            next: offsetOf(state, NO_CLASS),
            nextByByte: offsetOf(state, remembers ? column : NO_CLASS),
          };
        }),
      );
    }

    this.next = new Int32Array(rows.length * width);
    this.actions = new Int8Array(rows.length * width).fill(STOPS);
    for (const [index, row] of cells.entries()) {
      for (let byte = 0; byte < 0x80; byte++) {
        this.next[index * width + byte] = row[classOf[byte]].nextByByte;
        this.actions[index * width + byte] = row[classOf[byte]].action;
      }
      this.next.set(
        row.map((cell) => cell.next),
        index * width + CLASS_COLUMNS,
      );
      this.actions.set(
        row.map((cell) => cell.action),
        index * width + CLASS_COLUMNS,
      );
    }
  }

  #move(state: number, last: number, column: number): Move {
    const { next, accepts, alphabet } = this.#automaton;
    const begun = next[START + column] === DEAD ? IN_GAP : next[START + column];
    if (state === START) return { action: CARRY_ON, state: begun };
    if (state === IN_GAP) {
      return { action: begun === IN_GAP && column < alphabet.size ? CARRY_ON : cut(GAP, 0), state: begun };
    }
    if (next[state + column] !== DEAD) return { action: CARRY_ON, state: next[state + column] };
    if (accepts[state + column]) return { action: cut(MATCH, 0), state: begun };
    // As after `\s+(?!\S)`, the last character may begin the next match.
    const again = last === NO_CLASS ? DEAD : next[START + last];
    if (again === DEAD || next[again + column] === DEAD) return STOP;
    return { action: cut(MATCH, 1), state: next[again + column] };
  }

  #canStop(state: number): boolean {
    const { next, accepts, alphabet } = this.#automaton;
    return next
      .subarray(state, state + alphabet.size)
      .some((to, column) => to === DEAD && !accepts[state + column]);
  }
}
