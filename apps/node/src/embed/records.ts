import { extname } from "node:path";
import { invalidArgument, messageOf } from "@pollen-ml/core";
import type { InputOptions } from "../commands/embed.js";
import { chooseColumn } from "./columns.js";
import { readLines } from "./lines.js";
import { readTable } from "./table.js";

export interface TextRecord {
  readonly text: string;
  readonly id?: unknown;
}

/** What a reader left out, counted as it goes. */
export interface Reading {
  blankLines: number;
  titleLines: number;
}

const FORMATS: Readonly<Record<string, InputOptions["format"]>> = {
  ".jsonl": "jsonl",
  ".ndjson": "jsonl",
  ".json": "jsonl",
  ".csv": "csv",
  ".tsv": "csv",
};

export function readRecords(
  path: string,
  options: InputOptions,
  reading: Reading = { blankLines: 0, titleLines: 0 },
): AsyncGenerator<TextRecord> {
  const namesColumns = options.column ?? options.idColumn ?? options.delimiter;
  const format = options.format ?? FORMATS[extname(path).toLowerCase()] ?? (namesColumns ? "csv" : "text");
  return { text: readPlainLines, jsonl: readJsonLines, csv: readTable }[format](path, options, reading);
}

async function* readPlainLines(
  path: string,
  options: InputOptions,
  reading: Reading,
): AsyncGenerator<TextRecord> {
  for await (const [text] of readLines(path, options)) {
    if (options.keepBlank || text.trim()) yield { text: text.trim() };
    else reading.blankLines++;
  }
}

async function* readJsonLines(
  path: string,
  options: InputOptions,
  reading: Reading,
): AsyncGenerator<TextRecord> {
  let { column } = options;
  for await (const [line, number] of readLines(path, options)) {
    if (!line.trim()) {
      reading.blankLines++;
      continue;
    }
    const place = `line ${number} of ${path}`;
    const value = parseLine(line, place);
    const fields = typeof value === "string" ? { [column ?? "text"]: value } : value;
    const [names, values] = [Object.keys(fields), Object.values(fields)];
    const position = chooseColumn(names, column, place);
    // The first object settles the field, so that a later one cannot quietly offer another.
    if (typeof value !== "string") column = names[position];
    const text = values[position];
    if (typeof text !== "string") throw invalidArgument(`'${column}' on ${place} is not a string`);
    const id =
      options.idColumn === undefined ? undefined : values[chooseColumn(names, options.idColumn, place)];
    if (Number.isInteger(id) && !Number.isSafeInteger(id)) {
      throw invalidArgument(
        `'${options.idColumn}' on ${place} is too large to copy exactly; write it as a string`,
      );
    }
    yield { text, id };
  }
}

function parseLine(line: string, place: string): string | object {
  let value: unknown;
  try {
    value = JSON.parse(line);
  } catch (error) {
    throw invalidArgument(
      `${place} is not JSON (${messageOf(error)}); expected one record on each line, and --skip-lines leaves out a title`,
    );
  }
  if (typeof value === "string" || (typeof value === "object" && value && !Array.isArray(value)))
    return value;
  throw invalidArgument(`${place} is not an object or a string; expected one record on each line`);
}
