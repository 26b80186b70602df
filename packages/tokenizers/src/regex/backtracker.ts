import { limitExceeded } from "@pollen-ml/core";
import { MAX_BACKTRACKS } from "../limits.js";
import { withRoom } from "../text/arrays.js";
import { KEPT_LENGTH } from "../text/scratch.js";
import type { Text } from "../text/text.js";
import { charAt, charBefore, charSize } from "../text/utf8.js";
import { graphemeEnd } from "../unicode/graphemes.js";
import { Alphabet } from "./alphabet.js";
import { GAP, MATCH, type Pattern } from "./pattern.js";
import { Op, type Program } from "./program.js";

const FAILED = -1;
const BACKTRACKS_PER_BYTE = 16;

/** Runs any program. Its choices are kept in an array, so no text is too long for the call stack. */
export class Backtracker implements Pattern {
  readonly canMatchNothing = true;
  readonly #program: Program;
  readonly #alphabet: Alphabet;
  readonly #registers: Int32Array;
  /** Pairs of a step and a position to resume at, or of `~register` and a value to restore. */
  #stack = new Int32Array(256);
  #depth = 0;
  #backtracksLeft = 0;
  #start = 0;
  #end = 0;
  #searchStart = 0;

  constructor(program: Program) {
    this.#program = program;
    this.#alphabet = new Alphabet(program.sets);
    this.#registers = new Int32Array(program.registerCount);
  }

  divide({ bytes }: Text, start: number, end: number, cuts: Int32Array): number {
    this.#start = this.#searchStart = start;
    this.#end = end;
    let count = 0;
    let lastEnd = start;
    for (let at = start; at <= end; ) {
      this.#depth = 0;
      this.#backtracksLeft = MAX_BACKTRACKS.max + BACKTRACKS_PER_BYTE * (end - start);
      if (this.#registers.length > 0) this.#registers.fill(FAILED);
      const matchEnd = this.#run(bytes, this.#program.entry, at);
      // An empty match that touches the match before it does not count.
      if (matchEnd === FAILED || (matchEnd === lastEnd && count > 0)) {
        at += at < end ? charSize(bytes[at]) : 1;
        if (matchEnd !== FAILED) this.#searchStart = at;
        continue;
      }
      if (at > lastEnd) cuts[count++] = (at << 1) | GAP;
      cuts[count++] = (matchEnd << 1) | MATCH;
      at = lastEnd = this.#searchStart = matchEnd;
    }
    if (end > lastEnd) cuts[count++] = (end << 1) | GAP;
    if (this.#stack.length > KEPT_LENGTH) this.#stack = new Int32Array(256);
    return count;
  }

  #push(first: number, second: number): void {
    if (this.#depth === this.#stack.length) this.#stack = withRoom(this.#stack, this.#depth + 2);
    this.#stack[this.#depth++] = first;
    this.#stack[this.#depth++] = second;
  }

  #isIn(set: number, bytes: Uint8Array, at: number): boolean {
    return at < this.#end && this.#alphabet.members[set][this.#alphabet.classOf[charAt(bytes, at)]] === 1;
  }

  /** Where the steps from `entry` first reach a match, or `FAILED`. */
  #run(bytes: Uint8Array, entry: number, position: number): number {
    const { steps } = this.#program;
    const registers = this.#registers;
    const floor = this.#depth;
    for (let index = entry, at = position; ; ) {
      const { op, value, next, other } = steps[index];
      index = next;
      switch (op) {
        case Op.match:
          this.#depth = floor;
          return at;
        case Op.char:
          at = this.#isIn(value, bytes, at) ? at + charSize(bytes[at]) : FAILED;
          break;
        case Op.charBefore:
          at = at > this.#start ? charBefore(bytes, at) : FAILED;
          if (at !== FAILED && !this.#isIn(value, bytes, at)) at = FAILED;
          break;
        case Op.fork:
          this.#push(other, at);
          break;
        case Op.peek:
        case Op.peekNot:
          if (this.#isIn(value, bytes, at) !== (op === Op.peek)) at = FAILED;
          break;
        case Op.look:
        case Op.lookNot:
          if ((this.#run(bytes, other, at) !== FAILED) !== (op === Op.look)) at = FAILED;
          break;
        case Op.atomic:
          at = this.#run(bytes, other, at);
          break;
        case Op.save:
          this.#push(~value, registers[value]);
          registers[value] = at;
          break;
        case Op.leaveIfEmpty:
          if (registers[value] === at) index = other;
          break;
        case Op.backreference:
          at = this.#takeAgain(bytes, registers[value], registers[value + 1], at);
          break;
        case Op.searchStart:
          if (at !== this.#searchStart) at = FAILED;
          break;
        case Op.grapheme:
          at = at < this.#end ? graphemeEnd(bytes, at, this.#end) : FAILED;
          break;
      }
      while (at === FAILED) {
        if (this.#depth === floor) return FAILED;
        if (--this.#backtracksLeft < 0)
          throw limitExceeded("a match", MAX_BACKTRACKS.max + 1, MAX_BACKTRACKS);
        const saved = this.#stack[--this.#depth];
        index = this.#stack[--this.#depth];
        if (index < 0) registers[~index] = saved;
        else at = saved;
      }
    }
  }

  #takeAgain(bytes: Uint8Array, start: number, end: number, at: number): number {
    if (start === FAILED || end < start || at + end - start > this.#end) return FAILED;
    for (let index = 0; index < end - start; index++) {
      if (bytes[start + index] !== bytes[at + index]) return FAILED;
    }
    return at + end - start;
  }
}
