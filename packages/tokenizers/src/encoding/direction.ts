import type { Fields } from "../config/fields.js";

export const DIRECTIONS = ["right", "left"] as const;

export type Direction = (typeof DIRECTIONS)[number];

export function capitalize(name: string): string {
  return name[0].toUpperCase() + name.slice(1);
}

/** Reads a choice that `tokenizer.json` writes with a capital. The first is the default. */
export function readCapitalized<T extends string>(fields: Fields, name: string, choices: readonly T[]): T {
  const written = choices.map(capitalize);
  return choices[written.indexOf(fields.choice(name, written, written[0]))];
}
