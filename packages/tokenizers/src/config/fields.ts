import { checkLimit, invalidArgument, type PollenError } from "@pollen-ml/core";
import { MAX_NESTING } from "../limits.js";

export type Json = Record<string, unknown>;

const MAX_UINT32 = 2 ** 32 - 1;

function describe(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  if (typeof value === "string") return JSON.stringify(value.slice(0, 40));
  return typeof value === "object" && value !== null ? "an object" : String(value);
}

/** Reads an object or list of a tokenizer's definition. Every error names the field by its whole path. */
export class Fields {
  readonly json: Json;
  readonly path: string;
  readonly #depth: number;

  constructor(value: unknown, path: string, depth = 0) {
    if (typeof value !== "object" || value === null) {
      throw invalidArgument(`${path} must be an object, not ${describe(value)}`);
    }
    checkLimit(path, depth, MAX_NESTING);
    this.json = value as Json;
    this.path = path;
    this.#depth = depth;
  }

  /** A null field counts as absent. */
  has(name: string): boolean {
    return Object.hasOwn(this.json, name) && this.json[name] !== null && this.json[name] !== undefined;
  }

  error(name: string, problem: string): PollenError {
    return invalidArgument(`${this.#pathOf(name)} ${problem}`);
  }

  string(name: string, fallback?: string): string {
    return this.#read(name, "a string", (value) => typeof value === "string", fallback);
  }

  char(name: string): string {
    return this.#read(name, "one character", (value) => typeof value === "string" && /^.$/su.test(value));
  }

  boolean(name: string, fallback?: boolean): boolean {
    return this.#read(name, "true or false", (value) => typeof value === "boolean", fallback);
  }

  number(name: string, fallback?: number): number {
    return this.#read(name, "a number", Number.isFinite, fallback);
  }

  /** A whole number from zero up. */
  count(name: string, fallback?: number): number {
    const isCount = (value: unknown) => Number.isInteger(value) && (value as number) >= 0;
    return this.#read(name, "a whole number from 0 up", isCount, fallback);
  }

  id(name: string, fallback?: number): number {
    const id = this.count(name, fallback);
    if (id > MAX_UINT32) throw this.error(name, `must fit in 32 bits, which ${id} does not`);
    return id;
  }

  choice<T extends string>(name: string, choices: readonly T[], fallback?: T): T {
    return this.#read(
      name,
      `one of ${choices.join(", ")}`,
      (value) => choices.includes(value as T),
      fallback,
    );
  }

  object(name: string): Fields {
    const isObject = (value: unknown) => typeof value === "object" && !Array.isArray(value);
    return new Fields(this.#read(name, "an object", isObject), this.#pathOf(name), this.#depth + 1);
  }

  /** A list, whose fields are named "0", "1" and so on. */
  tuple(name: string): Fields {
    return new Fields(this.#read(name, "a list", Array.isArray), this.#pathOf(name), this.#depth + 1);
  }

  list<T>(name: string, read: (list: Fields, index: string) => T): T[] {
    const list = this.tuple(name);
    return Object.keys(list.json).map((index) => read(list, index));
  }

  #pathOf(name: string): string {
    if (Array.isArray(this.json)) return `${this.path}[${name}]`;
    return this.path ? `${this.path}.${name}` : name;
  }

  #read<T>(name: string, expected: string, test: (value: unknown) => boolean, fallback?: T): T {
    if (!this.has(name)) {
      if (fallback === undefined) throw this.error(name, `is missing; it must be ${expected}`);
      return fallback;
    }
    const value = this.json[name];
    if (!test(value)) throw this.error(name, `must be ${expected}, not ${describe(value)}`);
    return value as T;
  }
}
