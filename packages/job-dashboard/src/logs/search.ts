import { stripVTControlCharacters } from "node:util";

/** Colours and cursor moves, links and titles, and the reset that `tput` prints. A bound keeps a search linear. */
const ESCAPES = String.raw`(?:\x1b(?:\[[0-?]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)){0,32}`;

/** In a long run of one character, the pattern takes time by its own length at every byte. */
const MAX_PATTERN_CHARACTERS = 32;

const bytesPattern = (text: string) => Buffer.from(text).toString("hex").replace(/../g, "\\x$&");

function inAnyCase(character: string): string {
  const upper = character.toUpperCase();
  // The last is for the Greek sigma, which has another form at the end of a word.
  const forms = new Set([
    character,
    upper,
    character.toLowerCase(),
    upper.toLowerCase(),
    `a${upper}`.toLowerCase().slice(1),
  ]);
  return `(?:${Array.from(forms, bytesPattern).join("|")})`;
}

/** Finds text in any letter case and whatever colours split it, without decoding the rows that lack it. */
export class LogSearch {
  readonly #wanted: string;
  readonly #pattern: RegExp;

  constructor(query: string) {
    this.#wanted = query.toUpperCase();
    const start = [...query.replaceAll("\x1b", "")].slice(0, MAX_PATTERN_CHARACTERS);
    this.#pattern = new RegExp(start.map(inAnyCase).join(ESCAPES), "g");
  }

  /** Where the next match may start in text with a character per byte, or -1. */
  nextCandidate(bytes: string, from: number): number {
    this.#pattern.lastIndex = from;
    return this.#pattern.exec(bytes)?.index ?? -1;
  }

  matches(row: string): boolean {
    return stripVTControlCharacters(row).toUpperCase().includes(this.#wanted);
  }
}
