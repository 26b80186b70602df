import { invalidArgument } from "@pollen-ml/core";
import type { Fields, Json } from "../config/fields.js";
import { capitalize, DIRECTIONS, type Direction, readCapitalized } from "./direction.js";

const STRATEGIES = ["longestFirst", "onlyFirst", "onlySecond"] as const;

export interface Truncation {
  /** Counts the special tokens too. */
  readonly maxLength: number;
  /** How many tokens each overflowing window repeats of the one before. */
  readonly stride: number;
  /** Which sequence of a pair gives way. */
  readonly strategy: (typeof STRATEGIES)[number];
  /** The side that is cut off. */
  readonly direction: Direction;
}

export type TruncationOptions = Pick<Truncation, "maxLength"> & Partial<Truncation>;

export function readTruncationOptions(fields: Fields): Truncation {
  return {
    maxLength: fields.count("maxLength"),
    stride: fields.count("stride", 0),
    strategy: fields.choice("strategy", STRATEGIES, "longestFirst"),
    direction: fields.choice("direction", DIRECTIONS, "right"),
  };
}

export function readTruncationJson(fields: Fields): Truncation {
  return {
    maxLength: fields.count("max_length"),
    stride: fields.count("stride", 0),
    strategy: readCapitalized(fields, "strategy", STRATEGIES),
    direction: readCapitalized(fields, "direction", DIRECTIONS),
  };
}

export function truncationJson({ maxLength, stride, strategy, direction }: Truncation): Json {
  return { direction: capitalize(direction), max_length: maxLength, strategy: capitalize(strategy), stride };
}

/** How many tokens of each sequence fit beside the special tokens. */
export function keptLengths(truncation: Truncation, specialCount: number, lengths: number[]): number[] {
  const { maxLength, stride } = truncation;
  if (maxLength < specialCount) {
    throw invalidArgument(
      `truncation to ${maxLength} tokens leaves no room for ${specialCount} special tokens`,
    );
  }
  const kept = share(maxLength - specialCount, truncation.strategy, lengths);
  const tooShort = kept.find((length, index) => length > 0 && length < lengths[index] && length <= stride);
  if (tooShort)
    throw invalidArgument(`the truncation stride of ${stride} must be less than the ${tooShort} tokens kept`);
  return kept;
}

function share(room: number, strategy: Truncation["strategy"], lengths: number[]): number[] {
  const [first, second = 0] = lengths;
  const excess = first + second - room;
  if (excess <= 0) return lengths;
  if (room === 0) return lengths.map(() => 0);
  if (strategy === "longestFirst") {
    if (lengths.length === 1) return [room];
    const shorter = Math.min(first, second, Math.floor(room / 2));
    return first > second ? [room - shorter, shorter] : [shorter, room - shorter];
  }
  const cut = strategy === "onlyFirst" ? 0 : 1;
  if (cut >= lengths.length) throw invalidArgument("the truncation strategy onlySecond needs a pair");
  if (lengths[cut] <= excess) {
    throw invalidArgument(
      `${excess} tokens must go, and the sequence that ${strategy} cuts has only ${lengths[cut]}`,
    );
  }
  return lengths.with(cut, lengths[cut] - excess);
}

export type Window = readonly [start: number, end: number];

export function keptWindow(length: number, kept: number, direction: Direction): Window {
  return direction === "right" ? [0, kept] : [length - kept, length];
}

/** The windows that cover what truncation cut off, nearest first. */
export function overflowWindows(length: number, kept: number, { stride, direction }: Truncation): Window[] {
  if (kept === 0) return length > 0 ? [[0, length]] : [];
  const windows: Window[] = [];
  for (let end = kept; end < length; ) {
    const start = end - stride;
    end = Math.min(start + kept, length);
    windows.push(direction === "right" ? [start, end] : [length - end, length - start]);
  }
  return windows;
}
