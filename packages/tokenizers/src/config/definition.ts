import { invalidArgument } from "@pollen-ml/core";
import { platform } from "#platform";
import type { StringList } from "../text/string-list.js";
import { fromBytes } from "../text/utf8.js";
import type { Json } from "./fields.js";
import { CLOSE_OBJECT, COLON, JsonCursor, OPEN_OBJECT, QUOTE } from "./json-cursor.js";
import { readMerges, readVocab, type VocabTable } from "./model-tables.js";

/** A parsed `tokenizer.json`. */
export interface Definition {
  /** Every field but `model.vocab` and `model.merges`. */
  readonly json: Json;
  readonly vocab?: VocabTable;
  readonly merges?: StringList;
  /** Those two fields as they were written. Saving copies them, so that no score moves. */
  readonly tableSources: ReadonlyMap<string, Uint8Array>;
}

export function parseDefinition(bytes: Uint8Array): Definition {
  const cursor = new JsonCursor(bytes);
  const tables: { vocab?: VocabTable; merges?: StringList } = {};
  const tableSources = new Map<string, Uint8Array>();

  const readModelField = (name: string) => {
    if (name !== "vocab" && name !== "merges") return cursor.value();
    const start = cursor.at;
    if (name === "vocab") tables.vocab = readVocab(cursor);
    else tables.merges = readMerges(cursor);
    const source = bytes.subarray(start, cursor.at);
    if (!platform.isUtf8(source)) throw invalidArgument(`${cursor.field} is damaged: it is not UTF-8`);
    tableSources.set(name, source);
    return undefined;
  };
  const json = readObject(cursor, "", (name) =>
    name === "model" ? readObject(cursor, "model.", readModelField) : cursor.value(),
  );
  if (cursor.peek() !== -1) throw cursor.error("the end of the file");
  if ((json.version ?? "1.0") !== "1.0") throw invalidArgument(`version must be "1.0", not ${json.version}`);
  return { json, ...tables, tableSources };
}

function readObject(cursor: JsonCursor, prefix: string, readField: (name: string) => unknown): Json {
  const entries: [string, unknown][] = [];
  for (let more = cursor.open(OPEN_OBJECT, CLOSE_OBJECT); more; more = cursor.more(CLOSE_OBJECT)) {
    if (cursor.peek() !== QUOTE) throw cursor.error("the name of a field");
    const name = cursor.value() as string;
    cursor.field = prefix + name;
    cursor.expect(COLON);
    entries.push([name, readField(name)]);
  }
  return Object.fromEntries(entries);
}

export function formatDefinition({ json, tableSources }: Definition): string {
  const { model, ...stages } = json;
  const members = (object: Json) =>
    Object.entries(object)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${JSON.stringify(name)}: ${JSON.stringify(value)}`);
  const tables = [...tableSources].map(([name, source]) => `"${name}": ${fromBytes(source).trim()}`);
  const modelText = `"model": {\n    ${[...members(model as Json), ...tables].join(",\n    ")}\n  }`;
  return `{\n  ${[...members(stages), modelText].join(",\n  ")}\n}\n`;
}
